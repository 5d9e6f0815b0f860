import traceback
from types import SimpleNamespace

import pytest

from harness.inside import hooks


def divide(dividend, divisor):
    return dividend / divisor


def test_an_observer_sees_the_arguments_and_the_result():
    module = SimpleNamespace(divide=divide)
    calls = []
    hooks.observe(module, "divide", lambda *call: calls.append(call))
    assert module.divide(6, divisor=3) == 2
    assert calls == [((6,), 2, None)]


def test_the_wrapper_stays_out_of_tracebacks():
    module = SimpleNamespace(divide=divide)
    hooks.observe(module, "divide", lambda *_: None)
    with pytest.raises(ZeroDivisionError) as caught:
        module.divide(1, 0)
    assert [frame.name for frame in traceback.extract_tb(caught.tb)][1:] == ["divide"]


def test_a_function_that_this_python_lacks_is_not_created():
    module = SimpleNamespace()
    hooks.observe(module, "divide", print)
    assert vars(module) == {}
