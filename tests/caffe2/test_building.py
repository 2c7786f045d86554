"""`core`, `scope`, `utils` and the messages."""

import copy
import pickle
import threading

import numpy as np
import pytest

from caffe2.proto import caffe2_pb2
from caffe2.python import core, scope, utils, workspace
from caffe2.python._blob_index import BlobIndex


def test_create_operator():
    with core.NameScope("a"), core.NameScope("b"), core.DeviceScope(core.DeviceOption(1, 2)):
        op = core.CreateOperator(
            "Any",
            ["x", core.BlobReference("w")],
            "y",
            control_input="c",
            arg=[utils.MakeArgument("first", 1)],
            engine="E",
            second=2.0,
            dropped=None,
            random_seed=7,
        )
    assert (op.input, op.output, op.control_input) == (["a/b/x", "w"], ["a/b/y"], ["a/b/c"])
    assert op.device_option == core.DeviceOption(1, 2, random_seed=7)
    assert [argument.name for argument in op.arg] == ["first", "second"]
    assert str(core.CreateOperator("Any", [], ())) == 'name: ""\ntype: "Any"\n'
    with pytest.raises(TypeError):
        core.CreateOperator("Any", 3, "y")


@pytest.mark.parametrize(
    ("value", "field", "stored"),
    [
        (1.5, "f", 1.5),
        (True, "i", 1),
        (np.bool_(True), "i", 1),
        ("é", "s", "é".encode()),
        (caffe2_pb2.NetDef(name="n"), "n", caffe2_pb2.NetDef(name="n")),
        (core.DeviceOption(1), "s", b"\x08\x01\x10\x00"),
        (range(2), "ints", [0, 1]),
        (np.eye(2), "floats", [1, 0, 0, 1]),
        (np.uint8([[3]]), "ints", [3]),
        (("a", b"b"), "strings", [b"a", b"b"]),
        ([caffe2_pb2.NetDef()], "nets", [caffe2_pb2.NetDef()]),
        ([], "name", None),
    ],
)
def test_arguments(value, field, stored):
    argument = utils.MakeArgument("key", value)
    assert {each.name for each, _ in argument.ListFields()} == {"name", field}
    assert utils.ArgsToDict([argument]) == {"key": stored}


@pytest.mark.parametrize("value", [[1, 2.0], [[1]], object(), 1j, 2**63])
def test_bad_arguments(value):
    with pytest.raises(ValueError, match=r"key|range"):
        utils.MakeArgument("key", value)


def test_array_conversions():
    x = np.arange(24, dtype=np.int16).reshape(1, 2, 3, 4)
    assert utils.NCHW2NHWC(x).shape == (1, 3, 4, 2)
    np.testing.assert_array_equal(utils.NHWC2NCHW(utils.NCHW2NHWC(x)), x)
    tensor = utils.NumpyArrayToCaffe2Tensor(x, "x")
    assert tensor.name == "x"
    np.testing.assert_array_equal(utils.Caffe2TensorToNumpyArray(tensor), x, strict=True)
    with pytest.raises(RuntimeError, match="bool"):
        utils.NumpyArrayToCaffe2Tensor(x > 0)


def test_scopes_nest_and_restore():
    outer = core.DeviceOption(0, node_name="node", extra_info=["b"])
    with pytest.raises(KeyError), scope.NameScope("a"), scope.DeviceScope(outer):
        with scope.NameScope("b", reset=True), scope.DeviceScope(core.DeviceOption(1, 0)):
            assert core.ScopedName("x") == "b/x"
            assert scope.CurrentDeviceScope().node_name == "node"
        with scope.DeviceScope(core.DeviceOption(0, extra_info=["c", "a"])):
            assert scope.CurrentDeviceScope().extra_info == ["a", "b", "c"]
        with scope.EmptyNameScope(), scope.EmptyDeviceScope():
            assert (scope.CurrentNameScope(), scope.CurrentDeviceScope()) == ("", None)
        seen = []
        thread = threading.Thread(target=lambda: seen.append(scope.CurrentNameScope()))
        thread.start()
        thread.join()
        assert seen == [""]
        raise KeyError
    assert (scope.CurrentNameScope(), scope.CurrentDeviceScope()) == ("", None)


def test_blob_references():
    ref = core.BlobReference("a/b/x")
    assert {ref: 1}["a/b/x"] == {"a/b/x": 1}[ref]
    assert repr("p" + ref + "s") == 'BlobReference("pa/b/xs")'
    assert (ref.GetNameScope(), ref.GetUnscopedName()) == ("a/b/", "x")
    assert not hasattr(ref, "Copy")
    net = core.Net("references")
    assert net.AddExternalInput("x").Add("w", "y", broadcast=1).Net() is net
    assert net.Proto().op[0].input == net.Proto().external_input == ["x", "w"]


def test_generated_names():
    assert [str(core.Net("thrice")) for _ in range(3)] == ["thrice", "thrice_1", "thrice_2"]
    net = core.Net("n")
    assert [net.Copy("x"), net.Copy("x"), net.Copy("x")] == ["n/Copy", "n/Copy_2", "n/Copy_3"]
    assert net.Moments("x", 2) == ("n/Moments:0", "n/Moments:1")
    assert net.Moments("x", 2) == ("n/Moments_2:0", "n/Moments_2:1")
    assert [net.NextBlob("b") for _ in range(3)] == ["b", "b_auto_0", "b_auto_1"]
    assert [net.NextName(), net.NextName()] == ["n_blob_0", "n_blob_1"]
    assert net.NextBlob("x") == "x_auto_0"
    with core.NameScope("s"):
        assert [net.Copy("x"), net.Copy("x")] == ["s/n/Copy", "s/n/Copy_2"]
        assert net.NextScopedBlob() == "s/unnamed"
    assert not hasattr(net, "Conv")


def test_a_net_knows_its_blobs_even_after_edits():
    net = core.Net("edited")
    y = net.Copy("x", "y")
    net.AddExternalOutput(y)
    assert (net.external_inputs, net.external_outputs) == (["x"], ["y"])
    assert (net.UsesBlob("x"), net.UsesBlob(y), net.GetBlobRef("y")) == (True, False, y)
    with pytest.raises(AssertionError):
        net.AddExternalInput("x")
    with pytest.raises(AssertionError):
        net.AddExternalOutput(core.BlobReference("z"))
    net.Proto().op[0].output[0] = "z"
    assert net.BlobIsDefined("z")
    with pytest.raises(KeyError):
        net.GetBlobRef("y")


def test_clone_append_and_const():
    first, second = core.Net("first"), core.Net("second")
    first.Const([[1.5, 2]], "x")
    second.AddExternalOutput(second.Mul(["a", "w"], "y"))
    assert first.AppendNet(second.Clone("clone", {"a": "x"})) is first
    assert (first.external_inputs, first.external_outputs) == (["w"], ["y"])
    count = first.Const(3, dtype=np.int32)
    workspace.FeedBlob("w", np.float32([2]))
    workspace.RunNetOnce(first)
    assert workspace.FetchBlob("y").tolist() == [[3, 4]]
    np.testing.assert_array_equal(workspace.FetchBlob(count), np.array(3, np.int32), strict=True)
    assert second.Proto().op[0].input == ["a", "w"]


def test_messages_are_real_ones():
    op = core.CreateOperator("Copy", "x", "y", k=[1])
    assert pickle.loads(pickle.dumps(op)) == copy.deepcopy(op) == op
    partition_info = b"\x4a\x03\x0a\x01p"
    assert caffe2_pb2.NetDef.FromString(partition_info).SerializeToString() == partition_info
    names = {name: value for name, value in vars(core.DataType).items() if name.isupper()}
    assert names == dict(caffe2_pb2.TensorProto.DataType.items())
    assert (caffe2_pb2.HIP, caffe2_pb2.PROTO_MLC, caffe2_pb2.TensorProto().data_type) == (6, 10, 1)


def test_edits_through_a_kept_message_are_seen():
    net = core.Net("kept")
    net.Copy("x", "y")
    message = net.Proto()
    assert net.UsesBlob("x")
    message.op[0].input[0] = "z"
    del message.external_input[:]
    assert (net.UsesBlob("x"), net.UsesBlob("z")) == (False, True)


def test_a_question_reads_only_what_was_added_since_the_last():
    class Counted:
        """Stands for the message, and counts the items that are read from it."""

        reads = 0

        def __getattr__(self, field):
            return Items(getattr(message, field))

    class Items:
        def __init__(self, items):
            self.items, self.append, self.extend = items, items.append, items.extend

        def __len__(self):
            return len(self.items)

        def __getitem__(self, index):
            Counted.reads += len(self.items[index]) if isinstance(index, slice) else 1
            return self.items[index]

    net, names = core.Net("linear"), [f"x{i}" for i in range(200)]
    message, net._net = net._net, Counted()
    net._index = BlobIndex(net._net)
    for name in names:
        assert not net.UsesBlob(name)
        net.AddExternalOutput(net.AddExternalInput(name).Copy([], name + "_copy"))
        net.AppendNet(caffe2_pb2.NetDef(external_output=[name]))
    assert Counted.reads <= 5 * len(names)
    with pytest.raises(AssertionError, match="'new' already"):
        core.Net("repeat").AddExternalInputs("new", "other", "new")
