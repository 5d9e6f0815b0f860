import pytest

from harness.inside.events import EventWriter, shorten


def test_an_event_is_received_only_when_all_of_it_has_arrived(tmp_path, received):
    other = tmp_path / "other"
    other.mkdir()
    EventWriter(str(other)).send("pid", 7)
    encoded = (other / "events").read_bytes()
    with (tmp_path / "events").open("ab", buffering=0) as file:
        file.write(encoded + encoded[:-1])
        assert received() == [("pid", 7)]
        file.write(encoded[-1:])
        assert received() == [("pid", 7)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("abcd", "abcd"), ("abcdefg", "ab\n[... 3 characters left out ...]\nfg"), ("a\udcff", "a\\udcff")],
)
def test_a_shortened_text_has_its_head_and_tail_and_is_valid_unicode(text, expected):
    assert shorten(text, 4) == expected
