import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import axfold
from axfold._native import cuda
from axfold.cli import main
from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python.core import CreateOperator


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((5, 4), np.float32))


@pytest.fixture
def command(capsys):
    def run_command(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert (status, printed.err) == (0, "")
        return printed.out

    return run_command


@pytest.fixture
def refusal(capsys):
    """The one line with which `axfold run` fails, once it is seen to have left the files alone."""

    def run_refused(*arguments):
        Path("out.npz").write_bytes(b"earlier")
        files = set(Path().iterdir())
        assert main(["run", *map(str, arguments), "--output", "out.npz"]) == 1
        assert (Path("out.npz").read_bytes(), set(Path().iterdir())) == (b"earlier", files)
        [line] = capsys.readouterr().err.splitlines()
        return line

    return run_refused


def write_net(*operators, name="net"):
    Path("net.pb").write_bytes(NetDef(name=name, op=operators).SerializeToString())
    return "net.pb"


def start(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "axfold.cli", *arguments],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def saved(path="out.npz"):
    with np.load(path) as arrays:
        return dict(arrays)


@pytest.mark.parametrize("suffix", ["pb", "pbtxt"])
@pytest.mark.parametrize("net", ["axes", "classify", "branches_grad", "train"])
def test_recorded_nets(command, nets, net, suffix):
    arguments = ["--iterations", 20 if net == "train" else 1]
    if (init := nets / f"{net}_init.{suffix}").exists():
        arguments += ["--init", init]
    recorded = saved(nets / f"{net.removesuffix('_grad')}.npz")
    for key in [key for key in recorded if key.startswith("in.")]:
        np.save(f"{key}.npy", recorded.pop(key))
        arguments += ["--input", f"{key[3:]}={key}.npy"]
    command("run", nets / f"{net}.{suffix}", *arguments, "--output", "out.npz")
    for key, expected in recorded.items():
        np.testing.assert_allclose(saved()[key[4:]], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_from_windows(command, nets, encoding):
    clean = nets / "train.pbtxt"
    Path("net.txt").write_text(clean.read_text(), encoding, newline="\r\n")
    assert command("inspect", "net.txt") == command("inspect", clean)


def test_awkward_blobs_are_saved(command):
    np.save("empty.npy", np.ones((0, 2), ">i4"))
    net = write_net(CreateOperator("Copy", "e", "file"), CreateOperator("Cast", "x", "s", to=4))
    command("run", net, "--input", "x=x.npy", "e=empty.npy", "--output", "out.npz")
    assert (saved()["file"].shape, saved()["s"][0, 0]) == ((0, 2), b"1.000000")
    command("run", net, "--input", "x=x.npy", "e=x.npy", "--output", "out.npz", "--fetch", "x")
    assert list(saved()) == ["x"]


def test_truncated_and_foreign_nets(refusal, nets):
    binary, text = (nets / "classify.pb").read_bytes(), (nets / "classify.pbtxt").read_bytes()
    foreign = [(nets / name).read_bytes() for name in ("weights.blob", "blobs.npz", "README.md")]
    nested = b"op { " + b"arg { n { op { " * 2000
    for data in [b"", binary[:100], text[:100], b"x" * 100_000, nested, *foreign]:
        Path("bad").write_bytes(data)
        line = refusal("bad")
        assert line.startswith("axfold: bad is not a Caffe2 net: ")
        assert len(line) < 700
    assert refusal("absent.pb") == "axfold: absent.pb: No such file or directory"


def test_bad_inputs(refusal):
    net = write_net(CreateOperator("ReduceSum", "x", "y", axes=[2]))
    Path("short.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    np.save("objects.npy", np.array([None]))
    for path in ("short.npy", "objects.npy", net):
        assert f"{path} is not a whole .npy file" in refusal(net, "--input", f"x={path}")
    assert "ReduceSum(x) -> y: blob 'x' does not exist" in refusal(net)
    assert "no input 'w'; its inputs are: x" in refusal(net, "--input", "w=x.npy")
    assert "given 2 times" in refusal(net, "--input", "x=x.npy", "x=x.npy")
    assert "cannot save blob 'z'" in refusal(net, "--input", "x=x.npy", "--fetch", "z")
    assert "operator 0 of net 'net'" in refusal(net, "--input", "x=x.npy")


@pytest.mark.parametrize(
    ("shape", "reason"),
    [([2**31], "not enough memory for blob 'y'"), ([2**62, 4], "too large"), ([-1], "negative")],
)
def test_absurd_fills_under_a_memory_cap(shape, reason):
    net = write_net(CreateOperator("ConstantFill", [], "y", shape=shape))
    process = start(
        *("run", net, "--output", "out.npz"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
    )
    [line] = process.communicate()[1].splitlines()
    assert (process.returncode, reason in line, Path("out.npz").exists()) == (1, True, False)


def test_every_lacking_operator_is_named_at_once(command, refusal):
    net = write_net(*(CreateOperator(kind, "x", "x") for kind in ("Relu", "Conv", "Copy", "Relu")))
    assert refusal(net).endswith("lacks these operators: Conv (1), Relu (2)")
    assert command("inspect", net).endswith("operators that axfold lacks: Conv (1), Relu (2)\n")


def test_inspect_infers_shapes(command, nets):
    net = ["inspect", nets / "classify.pb", "--init", nets / "classify_init.pb"]
    report = command(*net, "--input", "x=x.npy")
    assert "6  ArgMax(score) -> label: int64 (5,)\n" in report
    assert command(*net, "--shape", "x=5,4") == report
    assert "label: ?" in command(*net)
    assert "[blob 'w' is float32 (3, 4); expected float64]" in command(
        *net, "--shape", "x=5,4:float64"
    )


def test_inspect_saves_weights(command, nets):
    command("inspect", nets / "classify_init.pb", "--weights", "out.npz")
    assert {name: value.shape for name, value in saved().items()} == {
        "w": (3, 4),
        "b": (3,),
        "row_shape": (3,),
    }


def test_names_stay_text(command):
    net = write_net(CreateOperator("Copy", 'a"]; b\\N &lt;', "\x1b[2J\n"))
    assert "-> \\x1b[2J\\n: ?" in command("inspect", net, "--graph", "net.dot")
    assert Path("net.dot").read_text().splitlines()[2:-1] == [
        r'  input0 [label="a\"]; b\\N &amp;lt;\n?"];',
        '  op0 [label="Copy" shape=box style=filled fillcolor=lightblue];',
        "  input0 -> op0;",
        r'  op0_0 [label="\\x1b[2J\\n\n?"];',
        "  op0 -> op0_0;",
    ]


def test_ops_and_info(command, capsys):
    assert "Moments(X) -> mean, variance\n" in command("ops")
    assert "keepdims (default: 1)" in command("ops", "ReduceSum")
    assert axfold.cpu_target() in command("info")
    assert main(["ops", "Transpos"]) == 1
    assert "did you mean Transpose" in capsys.readouterr().err


def test_info_says_whether_cuda_is_built_in_and_if_not_why(command):
    lines = {line[:12].strip(): line[12:] for line in command("info").splitlines()}
    if cuda.is_built():
        assert lines["cuda"].startswith(("built in, with nvcc", "emulated"))
    else:
        assert lines["cuda"].startswith("not built in: ") and ". To have it" in lines["cuda"]
        assert lines["gpu"] == "none (this build has no CUDA support)"


def test_the_operator_reference_is_current(command):
    page = Path(__file__).parents[2] / "docs" / "operators.md"
    assert page.read_text() == command("ops", "--markdown"), f"axfold ops --markdown > {page}"


def fills(*names):
    return write_net(*(CreateOperator("ConstantFill", [], [n], value=float(len(n))) for n in names))


def test_blob_names_come_back(command):
    names = ["gpu_0/w", "x:0", "b.npy", "a..b", "..", "./c", "c", "d\\e", "f/", "é"]
    command("run", fills(*names), "--output", "out.npz")
    assert saved() == {name: len(name) for name in names}


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        (["a", "a.npy"], "that of the entry for blob 'a'"),
        (["a\0b", "a\0c"], "holds a NUL"),
        (["a" * 70_000], "too long"),
        *(([name], "out of the archive") for name in ("../up", "a/../../b", "/a", "..\\a", "C:/a")),
    ],
)
def test_blob_names_that_an_archive_cannot_hold(refusal, capsys, names, problem):
    assert problem in refusal(fills(*names))
    assert main(["inspect", "net.pb", "--weights", "weights.npz"]) == 1
    assert problem in capsys.readouterr().err


def test_an_archive_is_not_an_array(refusal):
    np.savez("x.npz", x=[1.0])
    net = write_net(CreateOperator("Copy", "x", "y"))
    assert "x.npz is an archive" in refusal(net, "--input", "x=x.npz")


@pytest.mark.parametrize(
    "arguments",
    [
        "run net.pb --output a --output b",
        "run net.pb --output a --init net.pb --init net.pb",
        "inspect net.pb --graph a --graph b",
        "equalize model --text a --output b --alpha 0.5 --alpha auto",
    ],
)
def test_an_option_with_one_value_is_given_once(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert "given twice; expected once" in capsys.readouterr().err


def test_two_outputs_need_two_files(capsys):
    assert main(["inspect", fills("a"), "--graph", "out", "--weights", "./out"]) == 1
    assert "expected two files" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments",
    [
        "run net.pb --output out",
        "inspect net.pb --weights out",
        "inspect net.pb --graph out --weights w",
    ],
)
def test_a_failed_write_names_the_file(arguments):
    fills("a")
    process = start(
        *arguments.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))
    )
    assert process.communicate()[1] == "axfold: out: File too large\n"
    assert sorted(os.listdir()) == ["net.pb", "x.npy"]


@pytest.mark.parametrize(
    ("ignored", "stopping"),
    [
        (None, signal.SIGHUP),
        (None, signal.SIGINT),
        (None, signal.SIGTERM),
        (signal.SIGHUP, signal.SIGTERM),
    ],
)
def test_a_signal_leaves_no_draft(ignored, stopping):
    def set_handlers():
        for number in signal.SIGHUP, signal.SIGINT:
            signal.signal(number, signal.SIG_IGN if number == ignored else signal.SIG_DFL)

    endless = ["run", fills("a"), "--iterations", str(10**12), "--output", "out.npz"]
    with start(*endless, preexec_fn=set_handlers) as process:
        try:
            while process.poll() is None and not any(Path().glob(".axfold-*")):
                time.sleep(0.01)
            for number in filter(None, (ignored, stopping)):
                process.send_signal(number)
            assert (process.wait(30), process.stderr.read()) == (128 + stopping, "")
        finally:
            process.kill()
    assert sorted(os.listdir()) == ["net.pb", "x.npy"]
