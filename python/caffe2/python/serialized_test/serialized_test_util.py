"""Tests that Caffe2 also compared against stored archives. axfold has none, and skips that."""

import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import hypothesis

from caffe2.python import hypothesis_test_util

DATA_DIR = str(Path(__file__).parent / "data")

# Caffe2's pytest configuration sets attributes on this.
_output_context = SimpleNamespace()


def given(*args: Any, **kwargs: Any) -> Callable[[Callable[..., None]], Callable[[Any], None]]:
    """`hypothesis.given`, with seed 0 and one example."""

    with_examples: Any = hypothesis.given(*args, **kwargs)

    def decorate(test: Callable[..., None]) -> Callable[[Any], None]:
        drawn = hypothesis.settings(max_examples=1)(with_examples(test))
        seeded = hypothesis.seed(0)(drawn)

        # Not functools.wraps: pytest would take the wrapped parameters for fixtures.
        def method(self: Any) -> None:
            seeded(self)

        method.__name__, method.__doc__ = test.__name__, test.__doc__
        return method

    return decorate


class SerializedTestCase(hypothesis_test_util.HypothesisTestCase):
    @contextmanager
    def set_disable_serialized_check(self, flag: bool) -> Iterator[None]:
        yield


def testWithArgs() -> None:
    unittest.main()
