import pytest

from harness.upgrades.environments.secrets import Secrets

TOKEN = "made-up-token-0123456789-abcdefghij"


@pytest.mark.parametrize(
    ("value", "text", "hidden"),
    [
        (TOKEN, f"bad token {TOKEN}!", "bad token $KEY!"),
        (TOKEN, f"assert '{TOKEN[:12]}...{TOKEN[-13:]}' == 1", "assert '$KEY...$KEY' == 1"),
        ("postgres://me:hunter2@db/app", "password hunter2 was refused", "password $KEY was refused"),
        ("a b&c", "GET /?key=a%20b%26c", "GET /?key=$KEY"),
        ("pass\\word", "got 'pass\\\\word'", "got '$KEY'"),
        ("true", "construed as true", "construed as $KEY"),
        ("1", "assert 1 == 2", "assert 1 == 2"),
    ],
    ids=["whole", "shortened by pytest", "a password", "in an address", "as a repr", "a word", "too short"],
)
def test_a_value_is_hidden_in_its_usual_forms(value, text, hidden):
    assert Secrets({"KEY": value}).hide(text) == hidden
