import pytest

from harness.base.errors import InputError
from harness.upgrades.environments.settings import read_settings


def test_setting_one_limit_keeps_the_usual_value_of_another():
    assert read_settings("3.12", {"limits": {"cpus": 2}}).limits.pids == 2048


def test_a_wrong_value_is_refused_with_its_key():
    with pytest.raises(InputError, match=r'^limits\.memory: "lots" is not a size'):
        read_settings("3.12", {"limits": {"memory": "lots"}})
