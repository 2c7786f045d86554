"""An axis out of range raises what NumPy would, with axfold's message."""

import pickle

import numpy as np
import pytest

import axfold


@pytest.mark.parametrize("function", [axfold.sum, axfold.moments, axfold.transpose])
def test_the_error_has_the_axis_and_the_rank(function):
    with pytest.raises(np.exceptions.AxisError) as caught:
        function(np.ones((2, 3)), (0, -3))
    message = f"{function.__name__}: axis -3 is out of range for shape (2, 3); expected -2..1"
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.axis, error.ndim, str(error), error.args) == (-3, 2, message, (message,))
