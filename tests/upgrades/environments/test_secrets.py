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
        ("hunter", "'me\\nhunter' and me%3Ahunter", "'me\\n$KEY' and me%3A$KEY"),
        ("postgres://me:s3cr%40t@db", "password s3cr@t", "password $KEY"),
        ("Geheim-\u00fc", "b'Geheim-\\xc3\\xbc'", "b'$KEY'"),
        ("true", "construed as true", "construed as $KEY"),
        ("1", "assert 1 == 2", "assert 1 == 2"),
    ],
)
def test_a_value_is_hidden_in_its_usual_forms(value, text, hidden):
    assert Secrets({"KEY": value}).hide(text) == hidden


def test_a_value_that_is_in_a_files_name_is_no_secret():
    assert Secrets({"MODE": "test"}, ["test_app.py"]).hide("in test_app.py") == "in test_app.py"
