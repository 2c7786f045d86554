from pathlib import Path

import pytest
from hypothesis import settings

from caffe2.python import core, workspace

# Importing this loads Caffe2's Hypothesis profile, which the rest of the suite must not inherit.
_profile = settings.get_current_profile_name()
import caffe2.python.hypothesis_test_util  # noqa: E402, F401

settings.load_profile(_profile)


@pytest.fixture(autouse=True)
def empty_workspace():
    workspace.SwitchWorkspace("default")
    workspace.ResetWorkspace()


@pytest.fixture
def nets():
    """Nets and blobs that Caffe2 wrote, with its results."""
    return Path(__file__).parent / "recorded" / "nets"


@pytest.fixture
def run():
    """Run one operator on arrays, and give its output, or a list if there are several."""

    def run_operator(op_type, *inputs, outputs=1, **arguments):
        names = [f"in{i}" for i in range(len(inputs))]
        for name, value in zip(names, inputs, strict=True):
            workspace.FeedBlob(name, value)
        op = core.CreateOperator(op_type, names, [f"out{i}" for i in range(outputs)], **arguments)
        workspace.RunOperatorOnce(op)
        results = workspace.FetchBlobs(op.output)
        return results[0] if outputs == 1 else results

    return run_operator
