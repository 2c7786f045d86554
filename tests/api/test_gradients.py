"""The backward kernels through their binding, against finite differences."""

import numpy as np
import pytest
from reductions import REDUCTIONS, assert_close, call, reference

from axfold import _native
from axfold._specs import ROWS

DIFFERENTIABLE = [name for name in REDUCTIONS if ROWS[name].has_gradient]


def gradient(name, x, axis, dy, correction=None, out=None):
    options = {} if correction is None else {"correction": correction}
    y = np.asarray(call(name, x, axis, **options))
    arrays = {"y": y, "dy": np.asarray(dy, x.dtype), "out": out}
    return _native.run("reduce_backward", x, {"reduction": name, "axis": axis, **options}, arrays)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("axis", [None, 1, (0, 2)])
def test_against_finite_differences(name, axis):
    generator = np.random.default_rng(0)
    x = generator.uniform(0.5, 1.5, (2, 3, 4)) * generator.choice([-1, 1], (2, 3, 4))
    options = {"correction": 1} if name.endswith(("var", "std")) else {}
    dy = generator.standard_normal(reference(name, x, axis).shape)
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    rises = [
        reference(name, x + step, axis, **options) - reference(name, x - step, axis, **options)
        for step in steps
    ]
    expected = np.reshape([np.sum(rise * dy) / 2e-6 for rise in rises], x.shape)
    np.testing.assert_allclose(gradient(name, x, axis, dy, **options), expected, 1e-6, 1e-8)


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("norm_l2", [0, 0], [0, 0]),
        ("std", [2, 2], [0, 0]),
        ("norm_l2", [3e20, 4e20], [0.6, 0.8]),
        ("logsumexp", [-np.inf, -np.inf], [0, 0]),
        ("max", [1, 3, 3], [0, 0.5, 0.5]),
        ("prod", [2, 0, 3], [0, 6, 0]),
    ],
)
def test_where_the_formula_breaks_down(name, x, expected):
    out = np.empty(len(x), np.float32)
    assert gradient(name, np.float32(x), None, 1, out=out) is out
    assert_close(out, expected)


@pytest.mark.parametrize("name", sorted(set(REDUCTIONS) - set(DIFFERENTIABLE)))
def test_the_others_have_no_gradient(name):
    with pytest.raises(ValueError, match=f"{name} has no gradient"):
        gradient(name, np.ones(3), None, 1)
