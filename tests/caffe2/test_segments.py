"""Every segment operator and its gradient against NumPy, and their errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from caffe2.python import core, workspace

USUAL = ["Sum", "Mean", "WeightedSum"]
KINDS = {
    "Lengths": [*USUAL, "Max"],
    "SortedSegment": USUAL,
    "UnsortedSegment": USUAL,
    "SortedSegmentRange": ["Sum", "Mean", "Max", "LogSumExp", "LogMeanExp"],
    "SparseLengths": USUAL,
    "SparseSortedSegment": USUAL,
    "SparseUnsortedSegment": USUAL,
}
OPERATORS = [(prefix, kind) for prefix, kinds in KINDS.items() for kind in kinds]
ROWS = np.ones((3, 2), np.float32)


def reduced(kind, rows):
    """The result for one segment, and its derivative by each element."""
    if kind == "Max":
        return rows.max(0), rows == rows.max(0)
    count = len(rows) if "Mean" in kind else 1
    if kind.startswith("Log"):
        total = np.exp(rows).sum(0)
        return np.log(total / count), np.exp(rows) / total
    return rows.sum(0) / count, np.ones_like(rows) / count


def random_inputs(prefix, kind, dtype, row_shape, count):
    rng = np.random.default_rng(0)
    ids = np.sort(rng.integers(0, 40, count))
    if "Sorted" in prefix:
        ids = np.unique(ids, return_inverse=True)[1]
    elif "Unsorted" in prefix:
        rng.shuffle(ids)
    sparse = prefix.startswith("Sparse")
    inputs = {"x": (rng.integers(-8, 8, (50 if sparse else count, *row_shape)) / 4).astype(dtype)}
    if kind == "WeightedSum":
        inputs["w"] = rng.normal(size=count).astype(np.promote_types(dtype, "f4"))
    if sparse:
        inputs["indices"] = rng.integers(0, 50, count)
    inputs["division"] = (np.bincount(ids) if "Lengths" in prefix else ids).astype(np.int32)
    return inputs, ids


def differentiate(op, inputs):
    """Y, which is its own gradient too, and the gradient or its values for each input."""
    for name, value in inputs.items():
        workspace.FeedBlob(name, value)
    backward, gradients = core.GradientRegistry.GetGradientForOp(op, ["y"])
    workspace.RunOperatorsOnce([op, *backward])
    names = [getattr(gradient, "values", gradient) for gradient in gradients]
    return workspace.FetchBlobs(["y", *filter(None, names)])


@pytest.mark.parametrize(("prefix", "kind"), OPERATORS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("row_shape", "count"), [((), 900), ((3, 37), 60)])
def test_values_and_gradients(prefix, kind, dtype, row_shape, count):
    inputs, ids = random_inputs(prefix, kind, dtype, row_shape, count)
    on_weights = kind == "WeightedSum" and "Lengths" in prefix
    op = core.CreateOperator(prefix + kind, list(inputs), "y", grad_on_weights=on_weights)
    y, dx, *dw = differentiate(op, inputs)

    rows = inputs["x"][inputs.get("indices", ...)].astype(float)
    w = inputs.get("w", np.ones(count)).reshape(-1, *[1] * len(row_shape))
    expected_y, slopes = np.zeros((ids.max() + 1, *row_shape)), np.zeros_like(rows)
    for segment in np.unique(ids):
        expected_y[segment], slopes[ids == segment] = reduced(kind, (rows * w)[ids == segment])
    tolerance = dict.fromkeys(["rtol", "atol"], 100 * np.finfo(dtype).eps)
    assert_allclose(y, expected_y.astype(dtype), **tolerance, strict=True)
    assert_allclose(dx, (y[ids] * slopes * w).astype(dtype), **tolerance, strict=True)
    if on_weights:
        assert_allclose(dw[0], (y[ids] * rows).reshape(count, -1).sum(1), **tolerance)


@pytest.mark.parametrize(("prefix", "kind"), [each for each in OPERATORS if "Sparse" in each[0]])
def test_a_float16_table_works_as_its_float32_copy(prefix, kind):
    inputs, _ = random_inputs(prefix, kind, "float16", (5,), 90)
    op = core.CreateOperator(prefix + kind, list(inputs), "y", grad_on_weights="Lengths" in prefix)
    widened = differentiate(op, inputs | {"x": inputs["x"].astype(np.float32)})
    for actual, expected in zip(differentiate(op, inputs), widened, strict=True):
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("prefix", ["Lengths", "SparseLengths"])
def test_gradients_made_by_hand(run, prefix):
    dy, lengths = np.float32([2, 9, 5]), np.int32([2, 0, 1])
    assert run(f"{prefix}SumGradient", dy, lengths).tolist() == [2, 2, 5]
    assert run(f"{prefix}MeanGradient", dy, lengths).tolist() == [1, 1, 5]


def test_a_created_net_follows_the_ids_of_each_run():
    net = core.Net("ids")
    net.UnsortedSegmentSum(["x", "ids"], "y")
    workspace.FeedBlob("x", np.float32([1, 2, 4]))
    workspace.CreateNet(net, input_blobs=["ids"])
    for ids in ([0, 0, 1], [3, 0, 3], [0, 0, 0]):
        workspace.FeedBlob("ids", np.int32(ids))
        workspace.RunNet(net)
        assert_array_equal(workspace.FetchBlob("y"), np.bincount(ids, [1, 2, 4]))


def test_shapes_are_inferred_unless_ids_decide_them():
    net = core.Net("inferred")
    net.UnsortedSegmentSum(["x", "ids"], "unknown")
    net.AddGradientOperators([net.UnsortedSegmentSum(["x", "ids"], "y", num_segments=4)])
    given = {"x": [3, 2], "ids": [3]}
    shapes, _ = workspace.InferShapesAndTypes([net], given, blob_types={"ids": core.DataType.INT32})
    assert shapes == given | {"y": [4, 2], "y_autogen_grad": [4, 2], "x_grad": [3, 2]}


@pytest.mark.parametrize(
    ("op_type", "integers", "arguments", "message"),
    [
        ("LengthsSum", [[4, -1]], {}, "entry 1 of blob 'in1' is -1; expected a length"),
        ("LengthsMax", [[1, 1]], {}, "in blob 'in1' add up to 2; expected 3"),
        ("LengthsSum", [[2**56] * 256 + [3]], {}, r"add up to 2\^57 or more"),
        ("SortedSegmentSum", [[1, 1, 2]], {}, "entry 0 of blob 'in1' is 1; expected 0,"),
        ("SortedSegmentRangeMax", [[0, 0, 2]], {}, "entry 2 of blob 'in1' is 2; expected 0 or 1"),
        ("UnsortedSegmentSum", [[0, -1, 0]], {}, "entry 1 of blob 'in1' is -1"),
        ("UnsortedSegmentSum", [[0, 2**63 - 1, 0]], {}, "entry 1 of blob 'in1' is 9223"),
        ("UnsortedSegmentSum", [[0, 0, 2]], {"num_segments": 2}, r"is 2; expected an id in 0\.\.1"),
        ("UnsortedSegmentSum", [[0, 0, 0]], {"num_segments": -2}, "num_segments is -2"),
        ("SparseLengthsSum", [[0, 3], [1, 1]], {}, r"entry 1 .* is 3; expected an index in 0\.\.2"),
        ("SortedSegmentSumGradient", [[0, 1]], {}, "names 2 segments; expected 3"),
    ],
)
def test_a_bad_entry_is_named_and_nothing_is_written(run, op_type, integers, arguments, message):
    workspace.FeedBlob("out0", ROWS[:2])
    with pytest.raises(RuntimeError, match=message):
        run(op_type, ROWS, *map(np.int64, integers), **arguments)
    assert_array_equal(workspace.FetchBlob("out0"), ROWS[:2])


def test_weights_by_id_have_no_gradient():
    op = core.CreateOperator("SortedSegmentWeightedSum", ["x", "w", "ids"], "y", grad_on_weights=1)
    with pytest.raises(RuntimeError, match="'grad_on_weights' asks for a form"):
        core.GradientRegistry.GetGradientForOp(op, ["dy"])
