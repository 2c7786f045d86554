import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import axfold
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
    paths = os.pathsep.join(sys.path)
    result = subprocess.run(
        [sys.executable, "-m", "axfold.cli", "run", net, "--output", "out.npz"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=False,
    )
    [line] = result.stderr.splitlines()
    assert (result.returncode, reason in line, Path("out.npz").exists()) == (1, True, False)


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


def test_the_operator_reference_is_current(command):
    page = Path(__file__).parents[2] / "docs" / "operators.md"
    assert page.read_text() == command("ops", "--markdown"), f"axfold ops --markdown > {page}"
