import pytest

from harness import RecordError
from harness.base.model.ruling import Ruling
from harness.results.storage.rulings import read_ruling, write_ruling


@pytest.fixture(autouse=True)
def ruling_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rulings").mkdir()
    return tmp_path / "rulings/bug.yaml"


def test_a_ruling_is_read_back_as_it_was_written():
    ruling = Ruling(ruling="accepted", release="1.10", code="0123", day="2025-01-01")
    write_ruling("bug", ruling)
    assert read_ruling("bug") == ruling


def test_a_missing_file_means_no_ruling():
    assert read_ruling("bug") is None


def test_the_case_of_keys_and_of_the_decision_does_not_matter(ruling_file):
    ruling_file.write_text("Ruling: Dismissed\n")
    assert read_ruling("bug") == Ruling(ruling="dismissed")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- accepted\n", r"this is not a ruling \(it has no keys\)"),
        ("ruling: [\n", "this is not a ruling"),
        ("ruling: maybe\n", "ruling: Input should be 'accepted' or 'dismissed'"),
        ("ruling: accepted\nrelease: soon\n", "release: this is not a version"),
    ],
)
def test_a_damaged_ruling_is_refused_with_the_cause(ruling_file, text, cause):
    ruling_file.write_text(text)
    with pytest.raises(RecordError, match=rf"bug\.yaml.*{cause}"):
        read_ruling("bug")
