"""The runtime among threads, forks and signals, at exit, and short of memory or stack."""

import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from caffe2.python import core, workspace

PRELUDE = """
import os, signal, sys, threading, time
from caffe2.python import core, workspace

os.dup2(1, 2)
signal.alarm(60)

def counting_net(steps, size):
    '''Each step adds 1 to every element of n.'''
    workspace.FeedBlob("n", np.zeros(size, np.float32))
    workspace.FeedBlob("one", np.ones(size, np.float32))
    net = core.Net("counting")
    net.Add(["n", "one"], "n")
    net.Proto().op.extend([net.Proto().op[0]] * (steps - 1))
    workspace.CreateNet(net)
    return net

def endless_net():
    '''It would outlast the alarm, and sets `started` first.'''
    workspace.FeedBlob("x", np.ones(2_000_000, np.float32))
    workspace.FeedBlob("started", np.float32([0]))
    net = core.Net("endless")
    net.ConstantFill([], "started", shape=[1], value=1.0)
    net.Sum(["x"] * 50, "y")
    net.Proto().op.extend([net.Proto().op[1]] * 10_000)
    workspace.CreateNet(net)
    return net

def doubler():
    net = core.Net("doubler")
    net.AddExternalOutput(net.Add(["x", "x"], "y"))
    return workspace.Predictor(core.Net("init"), net)

def keep_calling(call):
    def loop():
        while True:
            call()
            started.set()

    started = threading.Event()
    threading.Thread(target=loop, daemon=True).start()
    started.wait()

def in_child(check):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os._exit(0 if check() else 1)
    return os.waitpid(child, 0)[1] == 0

def keep_signalling(handler):
    signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, 0.005, 0.005)

def stop_signalling():
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, signal.SIG_IGN)
"""


@pytest.fixture
def script(run_python):
    """Returns all that the code prints, on either stream."""

    def run(code, **variables):
        quiet = "ignore::DeprecationWarning"  # about a fork among threads
        return run_python(PRELUDE + textwrap.dedent(code), PYTHONWARNINGS=quiet, **variables)

    return run


def test_each_thread_gets_its_own_prediction():
    net = core.Net("doubler")
    net.AddExternalOutput(net.Add(["x", "x"], "y"))
    predictor = workspace.Predictor(core.Net("init"), net)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(lambda i: predictor.run([np.full(5000, i)])[0][0], range(2000))
            assert list(results) == list(range(0, 4000, 2))
    finally:
        sys.setswitchinterval(interval)


def test_another_thread_never_sees_half_a_run(script):
    code = """
        net = counting_net(100, 5000)
        keep_calling(lambda: workspace.RunNet(net))
        print({float(n % 100) for _ in range(20) for n in workspace.FetchBlob("n")})
    """
    assert script(code) == "{0.0}"


def test_a_child_finds_whole_blobs_and_no_lock_held(script):
    code = """
        net, predictor, x = counting_net(10, 200_000), doubler(), np.ones(200_000)
        keep_calling(lambda: workspace.RunNet(net))
        keep_calling(lambda: predictor.run([x]))
        keep_calling(lambda: core.Net("named"))

        def check():
            before = workspace.FetchBlob("n")
            workspace.RunNet(net)
            return (
                (workspace.FetchBlob("n") == before[0] + 10).all()
                and predictor.run([np.float32([4])]) == [8]
                and core.Net("named").Name() != "named"
            )

        print(all(in_child(check) for _ in range(10)))
    """
    assert script(code) == "True"


def test_a_fork_does_not_wait_for_the_end_of_a_net(script):
    code = """
        threading.Thread(target=workspace.RunNet, args=[endless_net()], daemon=True).start()
        while not in_child(lambda: workspace.FetchBlob("started") == 1):
            pass
        print("forked")
    """
    assert script(code) == "forked"


@pytest.mark.parametrize("run", ["RunNet", "RunNetOnce"])
def test_a_signal_handler_may_use_the_workspace_and_stop_a_net(script, run):
    code = f"""
        def interrupt_once_started(*_):
            if workspace.FetchBlob("started") == 1:
                stop_signalling()
                raise KeyboardInterrupt

        net = endless_net()
        keep_signalling(interrupt_once_started)
        try:
            workspace.{run}(net)
        except KeyboardInterrupt:
            other = threading.Thread(target=lambda: print(workspace.FetchBlob("y")[0]))
            other.start()
    """
    assert script(code) == "50.0"


def test_a_signal_ends_the_wait_for_another_threads_net(script):
    code = """
        threading.Thread(target=workspace.RunNet, args=[endless_net()], daemon=True).start()
        while not in_child(lambda: workspace.FetchBlob("started") == 1):
            pass
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_PROF, 0.05)
            workspace.FetchBlob("y")
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert script(code) == "interrupted"


def test_a_predictor_survives_a_handler_that_calls_it_and_raises(script):
    code = """
        def predict_and_interrupt(_, frame):
            if frame.f_code.co_name != "run":
                return
            try:
                predictor.run([x])
            except RuntimeError as error:
                stop_signalling()
                raise KeyboardInterrupt(error)

        predictor, x = doubler(), np.ones(500_000)
        keep_signalling(predict_and_interrupt)
        try:
            while True:
                predictor.run([x])
        except KeyboardInterrupt as error:
            print(error)
        threading.Thread(target=lambda: print(predictor.run([np.float32([4])])[0])).start()
    """
    refusal = "Predictor.run: called by a signal handler in mid-run; expected one run at a time"
    assert script(code) == f"{refusal}\n[8.]"


def test_exit_is_quiet_while_daemon_threads_use_the_runtime(script):
    code = """
        class Lingers:
            def __del__(self, sleep=time.sleep, write=os.write, native=workspace._current._native):
                sleep(0.05)
                write(1, native.fetch("last words"))

        @core.GradientRegistry.RegisterGradient("Slow")
        def slow_gradient(op, g_output):
            time.sleep(1e-4)
            return [], [None]

        net, x = counting_net(3, 50_000), np.ones(50_000)
        workspace.FeedBlob("last words", "finalized")
        sys.lingers = Lingers()
        keep_calling(lambda: workspace.FeedBlob("x", x))
        keep_calling(lambda: workspace.FetchBlob("x"))
        keep_calling(lambda: workspace.RunNet(net))
        keep_calling(lambda: workspace.RunNetOnce(net))
        slow = core.IR([core.CreateOperator("Slow", "x", "y")])
        keep_calling(lambda: slow.GetBackwardPass(["y"]))
    """
    assert script(code) == "finalized"


def test_nothing_leaks_though_the_class_of_workspaces_does(script):
    code = """
        import ctypes
        workspace.RunNet(counting_net(1, 1))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(workspace.Workspace))
    """
    assert script(code, PYTHONDEVMODE="1") == ""


@pytest.mark.parametrize(
    "call",
    [
        "runtime.OperatorDef('Fill', [], [], [('values', floats)], 0, 0, '', '', 0)",
        "runtime.OperatorDef('Fill', [], [], [('values', integers)], 0, 0, '', '', 0)",
        "runtime.OperatorDef('Sum', names, [], [], 0, 0, '', '', 0)",
        "runtime.NetDef('net', [operator] * 20, [], [])",
        "runtime.infer_types([], {name: (1, [])}, runtime.Workspace(None))",
        "runtime.backward_pass([], [(name, name)], print)",
        "runtime.gradient_of(operator, names)",
        "workspace.HasBlob(name)",
        "core.IsOperator(name)",
    ],
)
def test_running_out_of_memory_in_a_conversion(script, call):
    code = f"""
        import resource
        from axfold._native import runtime

        floats, integers, names, name = [0.5] * 2**21, [1] * 2**21, ["x"] * 2**20, "x" * 2**24
        operator = runtime.OperatorDef("x" * 2**20, [], [], [], 0, 0, "", "", 0)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**22, used + 2**22))
        try:
            {call}
        except MemoryError:
            print("raised")
    """
    assert script(code) == "raised"


@pytest.mark.parametrize("kibibytes", [32, 64, 128, 224])
def test_a_net_and_its_gradient_on_a_small_stack(script, kibibytes):
    if kibibytes < 128 and sys.version_info >= (3, 14):
        pytest.skip("protobuf crashes as it frees a message near the end of such a stack")
    code = f"""
        from concurrent.futures import ThreadPoolExecutor

        x = np.random.default_rng(0).random((2,) * 17 + (1,) * 47, np.float32).T

        def compute():
            workspace.FeedBlob("x", x)
            net = core.Net("deep")
            mean, variance = net.Transpose("x").Moments([], 2, axes=[0, 5])
            loss = mean.Mul(variance).ReduceMax(axes=[1]).ReduceL2()
            gradient = net.AddGradientOperators([loss])["x"]
            workspace.InferShapesAndTypes([net])
            workspace.RunNetOnce(net)
            workspace.CreateNet(net)
            workspace.RunNet(net)
            return workspace.FetchBlob(gradient)

        expected = compute()
        threading.stack_size({kibibytes} * 1024)
        print(np.array_equal(ThreadPoolExecutor(1).submit(compute).result(), expected))
    """
    assert script(code, AXFOLD_NUM_THREADS="2") == "True"
