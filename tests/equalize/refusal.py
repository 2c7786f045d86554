"""That `equalize` refuses, and leaves the model as it was."""

import copy

import pytest
from tiny_models import token_batches
from torch.testing import assert_close

from axfold.equalize import equalize


def assert_refused(model, error, message, batches=None, **options):
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(error, match=message):
        equalize(model, token_batches() if batches is None else batches, **options)
    assert_close(model.state_dict(), before, rtol=0, atol=0, equal_nan=True)
    assert not any(module._forward_pre_hooks for module in model.modules())
