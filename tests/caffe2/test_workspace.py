import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from caffe2.proto.caffe2_pb2 import BlobProto, NetDef, OperatorDef, TensorProto
from caffe2.python import core, workspace

DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
]


def doubling(name="doubling"):
    net = core.Net(name)
    net.AddExternalOutput(net.Add(["x", "x"], "x"))
    return net


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_of_any_layout_survive_feeding_and_serializing(dtype):
    whole = np.arange(-12, 12).reshape(2, 3, 4).astype(dtype)
    for x in (whole.T[::-2], whole[0, 0, 1, ...], whole[:, :0], whole.reshape([1] * 9 + [-1])):
        assert workspace.FeedBlob("x", x) is True
        workspace.DeserializeBlob("y", workspace.SerializeBlob("x"))
        for fetched in workspace.FetchBlobs(["x", "y"]):
            assert_array_equal(fetched, x, strict=True)


def test_feeding_and_fetching_copy():
    x = np.zeros(2)
    workspace.blobs["x"] = x
    x += 1
    workspace.blobs["x"][:] = 2
    assert workspace.blobs["x"].tolist() == [0, 0]
    assert ("x" in workspace.blobs, len(workspace.blobs), list(workspace.blobs)) == (True, 1, ["x"])


def test_strings_and_tensor_protos():
    values = {
        "text": ("é", "é".encode()),
        "words": (np.array([["é", ""]]), [["é".encode(), b""]]),
        "proto": (TensorProto(dims=[2], float_data=[1, 2]), [1, 2]),
    }
    for name, (fed, expected) in values.items():
        workspace.FeedBlob(name, fed)
        workspace.DeserializeBlob(name, workspace.SerializeBlob(name))
        assert np.asarray(workspace.FetchBlob(name)).tolist() == expected
    workspace.CreateBlob("unfilled")
    assert isinstance(workspace.FetchBlob("unfilled"), bytes)


@pytest.mark.parametrize(
    "value", [[1], 1.0, np.float32(1), np.uint32([1]), np.array([1j]), np.array([None])]
)
def test_bad_values_are_not_fed(value):
    with pytest.raises(RuntimeError, match=r"cannot feed blob 'x': .*expected"):
        workspace.FeedBlob("x", value)
    assert not workspace.HasBlob("x")


@pytest.mark.parametrize(
    ("device", "message"),
    [((1, 99), "without CUDA|driver|GPU 99"), ((1, -1), "id -1"), ((6, 0), "type 6")],
)
def test_a_missing_device_is_refused(device, message):
    with core.DeviceScope(core.DeviceOption(*device)), pytest.raises(RuntimeError, match=message):
        workspace.FeedBlob("x", np.ones(1))


def test_bad_blobs_leave_the_old_value(nets):
    whole = (nets / "weights.blob").read_bytes()
    tensors = [{"dims": [2**62, 4]}, {"dims": [0, 2**62, 4]}, {"dims": [-1]}, {"data_type": 3}]
    absurd = [BlobProto(type="Tensor", tensor=fields).SerializeToString() for fields in tensors]
    workspace.FeedBlob("x", "old")
    for data in [b"not a blob", *absurd, *(whole[:n] for n in range(len(whole)))]:
        with pytest.raises(RuntimeError, match="cannot deserialize blob 'x'"):
            workspace.DeserializeBlob("x", data)
    assert workspace.FetchBlob("x") == b"old"


def test_named_workspaces():
    workspace.FeedBlob("x", "outer")
    with pytest.raises(RuntimeError, match="'other' does not exist"):
        workspace.SwitchWorkspace("other")
    outer = workspace.C.Workspace.current
    with workspace.WorkspaceGuard(b""):
        assert (workspace.CurrentWorkspace(), workspace.Blobs()) == ("", [])
        assert workspace.C.Workspace.current is not outer
    assert {"", "default"} <= set(workspace.Workspaces())
    assert outer.blobs["x"].fetch() == workspace.FetchBlob("x") == b"outer"


def test_a_child_keeps_its_parent_and_a_net_its_workspace():
    parent = workspace.Workspace()
    parent.create_blob("x").feed(np.ones(1))
    child = workspace.Workspace(parent)
    child.run(core.CreateOperator("Copy", "x", "y"))
    assert (list(parent.blobs), list(child.blobs)) == (["x"], ["x", "y"])
    net, x = child.create_net(doubling()), child.blobs["x"]
    del parent, child
    gc.collect()
    net.run()
    assert (x.is_tensor(), x.tensor().shape, x.tensor().data.tolist()) == (True, (1,), [2])


def test_workspace_objects_refuse_what_they_lack():
    ws = workspace.Workspace()
    blob = ws.create_blob("x")
    assert ws.remove_blob("x")
    with pytest.raises(KeyError):
        ws.blobs["x"]
    with pytest.raises(RuntimeError, match="'x': it does not exist"):
        blob.fetch()
    with pytest.raises(ValueError, match="cannot run a str"):
        ws.run("net")


def test_created_nets():
    net = doubling()
    workspace.FeedBlob("x", np.ones(1))
    assert workspace.CreateNet(net)
    with pytest.raises(RuntimeError, match="exists already"):
        workspace.CreateNet(net)
    workspace.CreateNet(net.Proto().SerializeToString(), overwrite=True)
    assert workspace.RunNet(net.Name(), num_iter=3)
    assert workspace.FetchBlob("x") == 8
    assert workspace.BenchmarkNet(net, 1, 1, False)[1:] == [0]
    assert min(workspace.BenchmarkNet(net, 0, 1, True)) > 0
    assert workspace.FetchBlob("x") == 128
    workspace.ResetWorkspace()
    with pytest.raises(RuntimeError, match="call CreateNet first"):
        workspace.RunNet(net)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"type": "quick"}, "has type 'quick'"),
        ({"external_input": ["other"]}, "'x' is not an external input"),
        ({"external_output": ["z"]}, "no operator produces external output 'z'"),
        ({"device_option": core.DeviceOption(1, 99)}, "operator 0 of net 'n', .* asked for"),
    ],
)
def test_a_bad_net_creates_nothing(fields, message):
    net = NetDef(name="n", op=[core.CreateOperator("Copy", "x", "y")], **fields)
    with pytest.raises(RuntimeError, match=message):
        workspace.CreateNet(net, input_blobs=["x"])
    assert workspace.Blobs() == []


def test_bad_bytes_are_no_operator():
    with pytest.raises(RuntimeError, match="not a whole serialized OperatorDef"):
        workspace.RunOperatorOnce(b"\x0a\x05x")
    with pytest.raises(RuntimeError, match=r"UTF-8|not a whole"):
        workspace.RunOperatorOnce(OperatorDef(type="Copy").SerializeToString() + b"\x0a\x01\xff")


def test_inference_from_given_shapes_ignores_the_workspace():
    net = core.Net("inference")
    net.ArgMax("x", "y")
    net.Copy("fed", "copied")
    net.Proto().op.append(core.CreateOperator("Unknown", "x", "z"))
    workspace.FeedBlob("fed", np.ones(1))
    shapes, types = workspace.InferShapesAndTypes([net.Proto()], {"x": (2, 3)}, nets_proto=True)
    assert (shapes, types) == ({"x": [2, 3], "y": [2, 1]}, {"x": 1, "y": 10})


def test_a_predictor_keeps_what_it_was_fed():
    predictor = workspace.Predictor(NetDef(), doubling())
    assert predictor.run({"x": np.ones(1)}) == [2]
    assert predictor.run([]) == [4]
    for inputs in ([np.ones(1)] * 2, {"w": np.ones(1)}):
        with pytest.raises(RuntimeError, match=r"the net takes \['x'\]"):
            predictor.run(inputs)
    assert workspace.Blobs() == []


def test_threads_may_share_a_workspace():
    net = core.Net("shared")
    net.ReduceMean("x", "y")
    workspace.CreateNet(net, input_blobs=["x"])

    def step(size):
        workspace.FeedBlob("x", np.ones(size * 500))
        workspace.RunNet(net)
        return workspace.FetchBlob("y").item()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(step, range(1, 300))) == {1}
