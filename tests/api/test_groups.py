"""Reductions by label and by segment, against the same reduction of each group by itself."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import axfold as af
from axfold._specs import GROUPED_OPTIONS

NAMES = sorted(GROUPED_OPTIONS)
DTYPES = [
    *map(np.dtype, ["?", "i1", "u1", "i2", "u4", "i8", "u8", "f2", "f4", "f4", "f8", "f8"]),
    ml_dtypes.bfloat16,
]
PATTERNS = {
    "random": lambda rng, n, groups: rng.integers(-1, groups, n),
    "sorted": lambda rng, n, groups: np.sort(rng.integers(0, groups, n)),
    "runs": lambda rng, n, groups: np.arange(n) // rng.integers(1, 50) % groups,
}


def one_by_one(name, x, members, axis, fill_value, **options):
    """`members` has the places of each group. Weights have the shape of `x`."""
    beside = {key: options.pop(key) for key in ("where", "weights") if key in options}
    dtype = getattr(af, name)(np.ones(1, x.dtype), **options, **ones_like(beside)).dtype
    results = []
    for places in members:
        own = {k: np.broadcast_to(a, x.shape).take(places, axis) for k, a in beside.items()}
        if len(places) == 0 and fill_value is not None:
            result = np.full(np.delete(x.shape, axis), fill_value, dtype)
        else:
            result = getattr(af, name)(x.take(places, axis), axis, **own, **options)
            result = places[result] if "arg" in name else result
        results.append(result)
    return np.stack(results, axis)


def ones_like(arrays):
    return {key: np.ones(1, array.dtype) for key, array in arrays.items()}


def assert_same(result, expected):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    if result.dtype.kind in "biu":
        return assert_array_equal(result, expected)
    unit = 32 * float(ml_dtypes.finfo(result.dtype).eps)
    return assert_allclose(result.astype(float), expected.astype(float), unit, unit)


def random_array(rng, dtype, shape, name):
    """Small whole numbers, whose sums are exact and whose extremes tie, in any layout."""
    order = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    step = rng.choice([1, 1, 1, 2, -1])
    stored = [shape[i] for i in order]
    stored[-1] *= abs(step)
    values = rng.choice([1, 1, 1, -1], stored) if "prod" in name else rng.integers(-4, 9, stored)
    x = values.astype(dtype)
    if x.dtype.kind not in "biu" and "nan" in name and "arg" not in name:
        x[rng.random(stored) < 0.2] = np.nan
    if x.dtype.kind in "iuf" and rng.random() < 0.1:
        x = x.astype(x.dtype.newbyteorder())
    return x[..., ::step].transpose(np.argsort(order))


def random_case(rng, name):
    length = rng.choice([1, 7, 40, 300, 1500, 9000, 40000])
    columns = [rng.choice([1, 2, 3, 5, 8, 16, 19, 33, 70, 300]) for _ in range(rng.integers(3))]
    length = int(min(length, max(200_000 // math.prod(columns), 3)))
    axis = rng.integers(len(columns) + 1)
    shape = (*columns[:axis], length, *columns[axis:])
    x = random_array(rng, DTYPES[rng.integers(len(DTYPES))], shape, name)
    takes = GROUPED_OPTIONS[name]
    options = {}

    def broadcasting():
        return tuple(n if rng.random() < 0.7 else 1 for n in shape)

    if "initial" in takes and rng.random() < 0.3:
        options["initial"] = 1
    refuses_empty = name.endswith(("min", "max", "ptp")) and "initial" not in options
    if rng.random() < 0.3:
        options["where"] = rng.random(broadcasting()) < (1 if refuses_empty else 0.7)
    if "weights" in takes and rng.random() < 0.3 and len(shape) > 1:
        options["weights"] = rng.integers(1, 4, broadcasting()).astype(rng.choice(["f4", "i8"]))
    elif "exact" in takes and rng.random() < 0.2:
        options["exact"] = True
    if "correction" in takes and rng.random() < 0.5:
        options["correction"] = 1
    fill_value = 1 if name.endswith(("min", "max", "ptp")) or rng.random() < 0.3 else None
    return x, int(axis), fill_value, options


def integers_as_people_have_them(rng, values):
    dtype = rng.choice(["i8", "i8", "i4", ">i4", ">i8"])
    return np.repeat(values.astype(dtype), 2)[::2] if rng.random() < 0.2 else values.astype(dtype)


@pytest.mark.parametrize("name", NAMES)
def test_groups_match_their_slices(name):
    rng = np.random.default_rng(NAMES.index(name))
    for _ in range(40):
        x, axis, fill_value, options = random_case(rng, name)
        groups = int(rng.choice([1, 2, 5, 17, 60, 300]))
        labels = PATTERNS[rng.choice(list(PATTERNS))](rng, x.shape[axis], groups)
        members = [np.flatnonzero(labels == group) for group in range(groups)]
        labels = integers_as_people_have_them(rng, labels)
        result = af.group_reduce(
            x, labels, name, axis, groups=groups, fill_value=fill_value, **options
        )
        assert_same(result, one_by_one(name, x, members, axis, fill_value, **options))


@pytest.mark.parametrize("name", NAMES)
def test_segments_match_their_slices(name):
    rng = np.random.default_rng(100 + NAMES.index(name))
    for _ in range(40):
        x, axis, fill_value, options = random_case(rng, name)
        places, indices = np.arange(x.shape[axis]), None
        if rng.random() < 0.5:
            places = rng.choice(places, rng.integers(2 * len(places) + 1))
            indices = integers_as_people_have_them(rng, places)
        cuts = np.sort(rng.integers(0, len(places) + 1, rng.choice([0, 1, 4, 30, 200])))
        members = np.split(places, cuts)
        lengths = integers_as_people_have_them(rng, np.array([len(m) for m in members]))
        result = af.segment_reduce(
            x, lengths, name, axis, indices=indices, fill_value=fill_value, **options
        )
        assert_same(result, one_by_one(name, x, members, axis, fill_value, **options))


def test_the_number_of_groups_follows_the_labels():
    assert af.group_reduce([1, 2, 4], [2, -1, 0], "sum").tolist() == [4, 0, 1]
    assert af.group_reduce([1, 2], [True, False], "sum").tolist() == [2, 1]
    assert af.group_reduce([1, 2], [-1, -5], "sum").shape == (0,)
    assert af.group_reduce(np.ones((0, 3)), [], "max").shape == (0, 3)
    assert af.segment_reduce(np.ones((0, 3)), [0, 0], "prod").tolist() == [[1, 1, 1]] * 2
    assert af.group_reduce(np.ones((2, 0)), [0, 4], "max").shape == (5, 0)


def test_a_group_with_no_members_gives_an_empty_slices_value():
    def second(name, **options):
        return af.group_reduce([2.0], [0], name, groups=2, **options)[1]

    assert [second(name) for name in ("sum", "prod", "count", "all")] == [0, 1, 0, True]
    assert np.isnan([second(name) for name in ("mean", "var", "nanmax")]).all()
    assert second("logsumexp") == -np.inf
    assert second("max", initial=-3) == -3
    assert second("max", initial=-3, fill_value=5) == 5
    assert second("argmax", fill_value=-1) == -1
    for name in "max", "ptp", "argmin", "nanargmin":
        with pytest.raises(ValueError, match="group_reduce: group 1 has no members"):
            second(name)


def test_weights_of_rank_one_run_along_the_axis():
    table = np.arange(6.0).reshape(3, 2)
    bags = af.segment_reduce(table, [2, 2], "sum", indices=[2, 2, 0, 1], weights=[1, 10, 100, 0.5])
    assert bags.tolist() == [[44, 55], [1, 101.5]]
    assert af.group_reduce(table, [0, 0, 1], "mean", weights=[3, 1, 1])[0].tolist() == [0.5, 1.5]
    assert af.group_reduce(table, [0, 0], "sum", -1, weights=[1, 10]).tolist() == [[10], [32], [54]]


def test_rows_that_no_index_takes_are_not_read():
    table = np.broadcast_to(np.float32(1), (2**40, 8))
    assert af.segment_reduce(table, [2], "sum", indices=[5, 2**39]).tolist() == [[2] * 8]


@pytest.mark.parametrize("columns", [1, 40])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_long_groups_stay_accurate(pattern, columns):
    length = 2**23 // columns
    labels = PATTERNS[pattern](np.random.default_rng(0), length, 2)
    tenths = np.full((length, columns), 0.1, np.float32)
    assert (af.group_reduce(tenths, labels, "mean") == np.float32(0.1)).all()
    assert (af.group_reduce(tenths.astype(float), labels, "mean") == np.float32(0.1)).all()
    assert (af.group_reduce(tenths + 1e4, labels, "var") == 0).all()
    assert (af.segment_reduce(tenths, [1, length - 1], "mean") == np.float32(0.1)).all()


@pytest.mark.parametrize("columns", [1, 100])
def test_a_variance_beside_an_offset_and_an_outlier(columns):
    rng = np.random.default_rng(0)
    x = 1e9 + rng.standard_normal((20_000, columns))
    x[:3] = 0
    labels = rng.integers(0, 3, len(x))
    expected = [x[labels == group].astype(np.longdouble).var(0) for group in range(3)]
    assert_allclose(af.group_reduce(x, labels, "var"), expected, rtol=4e-15)


@pytest.mark.parametrize("columns", [1, 100])
def test_float64_totals_may_leave_the_range_on_the_way(columns):
    x = np.repeat([[1.5e308], [3e-200], [1.5e308], [4e-200], [7]], columns, 1)
    labels = [0, 1, 0, 1, 3]
    assert af.group_reduce(x, labels, "mean", fill_value=np.nan)[0, -1] == 1.5e308
    norms = af.group_reduce(x[1:], labels[1:], "norm_l2", fill_value=-1)
    assert_allclose(norms[:, -1], [1.5e308, 5e-200, -1, 7], rtol=1e-15)


def test_exact_totals_are_rounded_once():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(3000) * 10.0 ** rng.integers(-30, 30, 3000)
    labels = rng.integers(0, 4, len(x))
    totals = [sum(map(Fraction, x[labels == group])) for group in range(4)]
    assert af.group_reduce(x, labels, "sum", exact=True).tolist() == list(map(float, totals))
    means = [float(total / int((labels == group).sum())) for group, total in enumerate(totals)]
    assert af.group_reduce(x, labels, "mean", exact=True).tolist() == means


@pytest.mark.parametrize("name", ["sum", "mean", "var", "nanstd", "logsumexp", "prod", "norm_l2"])
@pytest.mark.parametrize("shape", [(3000, 7), (3000, 40), (700, 300)])
@pytest.mark.parametrize("order", "CF")
def test_neither_other_columns_nor_a_true_mask_change_a_bit(name, shape, order):
    rng = np.random.default_rng(0)
    x = np.asarray(1 + rng.standard_normal(shape) / 9, rng.choice(["f4", "f8"]), order=order)
    for pattern in PATTERNS.values():
        labels = pattern(rng, len(x), 5)
        whole = af.group_reduce(x, labels, name)
        assert_array_equal(af.group_reduce(x[:, 2], labels, name), whole[:, 2])
        assert_array_equal(af.group_reduce(x, labels, name, where=np.ones(shape, bool)), whole)
    lengths = [5, 0, 200, len(x) - 205]
    whole = af.segment_reduce(x, lengths, name)
    assert_array_equal(af.segment_reduce(x[:, 2], lengths, name), whole[:, 2])


def test_masked_arrays():
    x = np.ma.array([1.0, 2, 3, 4], mask=[0, 1, 1, 0])
    labels = [0, 0, 1, 3]
    assert af.group_reduce(x, labels, "max").tolist() == [1, None, None, 4]
    assert af.group_reduce(x, labels, "mean", fill_value=9).tolist() == [1, None, 9, 4]
    assert af.group_reduce(x, labels, "argmax", fill_value=-1).tolist() == [0, None, -1, 3]
    assert af.group_reduce(x, labels, "count").tolist() == [1, 0, 0, 1]
    assert af.segment_reduce(x, [2, 1], "sum", indices=[3, 1, 2]).tolist() == [4, None]
    assert af.group_reduce(x.data, np.ma.array(labels, mask=x.mask), "sum").tolist() == [1, 0, 0, 4]


def test_complex_numbers():
    x = np.array([[1 + 2j, 3 - 1j, 5j]], np.complex64)
    labels = [0, 0, 2]
    assert af.group_reduce(x, labels, "sum", 1, fill_value=1j).tolist() == [[4 + 1j, 1j, 5j]]
    assert af.group_reduce(x, labels, "var", 1, fill_value=-1).tolist() == [[3.25, -1, 0]]
    assert af.group_reduce(x, labels, "norm_l2", 1, fill_value=-1)[0, 1:].tolist() == [-1, 5]
    out = np.empty((1, 1), complex)
    assert af.segment_reduce(x, [3], "mean", 1, weights=[1, 1, 0], out=out) is out
    assert out.item() == 2 + 0.5j


def test_times():
    days = np.array(["2020-01-05", "NaT", "2020-01-02", "2021-01-01"], "M8[D]")
    labels = [0, 0, 0, 2]
    first = af.group_reduce(days, labels, "nanmin")
    assert_array_equal(first, np.array(["2020-01-02", "NaT", "2021-01-01"], "M8[D]"))
    spans = af.group_reduce(days, labels, "ptp", fill_value=np.timedelta64(7, "D"))
    assert_array_equal(spans, np.array(["NaT", 7, 0], "m8[D]"))
    assert af.group_reduce(days, labels, "nanargmin", fill_value=-1).tolist() == [2, -1, 3]


def test_out_may_be_the_input():
    x = np.arange(6.0).reshape(3, 2)
    assert af.group_reduce(x, [2, 1, 0], "sum", out=x) is x
    assert x.tolist() == [[4, 5], [2, 3], [0, 1]]


X = np.ones((4, 2))


@pytest.mark.parametrize(
    ("keys", "options", "error", "message"),
    [
        ([0, 1, 7, 9], {"groups": 3}, ValueError, r"labels\[2\] is 7; expected less than 3"),
        (np.uint64([0, 2**63, 0, 0]), {}, ValueError, rf"labels\[1\] is {2**63}; expected less"),
        ([0, 1, 2], {}, ValueError, "there are 3 labels; expected 4"),
        ([[0, 1, 2, 3]], {}, ValueError, r"labels has shape \(1, 4\); expected rank 1"),
        ([0.0, 1, 2, 3], {}, TypeError, "labels has dtype float64; expected integers"),
        (list("abab"), {}, TypeError, "labels has dtype <U1; expected integers, such as np.unique"),
        ([0, 0, 0, 2**62], {}, ValueError, "the result, with a place for each label up to the"),
        (None, {}, TypeError, "labels is None"),
        ([0] * 4, {"groups": -1}, ValueError, "groups is -1; expected at least 0"),
        ([0] * 4, {"groups": 1.5}, TypeError, "groups is 1.5; expected an integer"),
        ([0] * 4, {"axis": None}, TypeError, "axis is None; expected an integer"),
        ([0] * 4, {"axis": 2}, np.exceptions.AxisError, "axis 2"),
        ([0] * 4, {"keepdims": True}, TypeError, "keepdims is given; expected only options of sum"),
        ([0] * 4, {"weights": [1, 2]}, ValueError, "there are 2 weights; expected 4"),
        ([0] * 4, {"dtype": "i1", "fill_value": 300}, ValueError, "fill_value is 300; expected an"),
        ([0] * 4, {"dtype": "f2", "fill_value": 1e9}, ValueError, "fill_value is 1e.09; expected"),
        ([0] * 4, {"reduction": "median"}, ValueError, "reduction is 'median', which is an order"),
        ([0] * 4, {"reduction": "minmax"}, ValueError, "reduction is 'minmax'; expected one of"),
        ([0] * 4, {"reduction": "max", "where": X < 0}, ValueError, "where selects none"),
    ],
)
def test_group_reduce_refuses(keys, options, error, message):
    with pytest.raises(error, match=f"^group_reduce: {message}"):
        af.group_reduce(X, keys, **{"reduction": "sum", **options})


@pytest.mark.parametrize(
    ("lengths", "indices", "message"),
    [
        ([1, 2], None, "the lengths sum to 3; expected 4, the extent of axis 0"),
        ([5, -1], None, r"lengths\[0\] is 5; expected 0 to 4"),
        ([2, -1, 3], None, r"lengths\[1\] is -1"),
        ([2**62] * 4 + [4], None, rf"lengths\[0\] is {2**62}"),
        ([1, 2], [0, 1], "the lengths sum to 3; expected 2, the number of indices"),
        ([2], [0, 4], r"indices\[1\] is 4; expected at least 0 and less than 4"),
        ([2], [-1, 0], r"indices\[0\] is -1"),
    ],
)
def test_segment_reduce_refuses(lengths, indices, message):
    with pytest.raises(ValueError, match=f"^segment_reduce: {message}"):
        af.segment_reduce(X, lengths, "sum", indices=indices)


def test_bools_are_not_indices():
    with pytest.raises(TypeError, match="indices has dtype bool; expected integers"):
        af.segment_reduce(X, [4], "sum", indices=X[:, 0] > 0)


@pytest.mark.parametrize("shape", [(300_000, 1), (3000, 300)])
def test_a_refusal_leaves_out_as_it_was(shape):
    x, groups = np.ones(shape), 2000
    labels = np.arange(len(x)) % groups
    out = np.full((groups, shape[1]), 7.0)
    with pytest.raises(ValueError, match=rf"labels\[{len(x) - 1}\] is {groups}"):
        af.group_reduce(x, np.append(labels[1:], groups), "sum", groups=groups, out=out)
    with pytest.raises(ValueError, match=f"group {groups - 1} has no members"):
        af.group_reduce(x, labels % (groups - 1), "max", groups=groups, out=out)
    places = out.astype(np.int64)
    x[labels == groups - 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        af.group_reduce(x, labels, "nanargmax", out=places)
    assert (out == 7).all()
    assert (places == 7).all()
