from dataclasses import replace

import pytest

from harness import RecordError
from harness.base.model.lock import Base, Lock
from harness.results.storage.locks import LockFolder

REQUEST = "0123456789ab"
BASE = Base(kind="registry", python="3.12.1", arch="x86_64", digest="sha256:" + "a" * 64, size=1)
LOCK = Lock(inputs=REQUEST, subject="widget", resolved="2025-01-01", cutoff=None, variant="cpu", wheels=(), base=BASE)


def test_the_newest_lock_of_a_request_is_found_after_reopening(tmp_path):
    newer = replace(LOCK, resolved="2025-02-01", variant="cuda")
    LockFolder(tmp_path).save("a", newer)
    LockFolder(tmp_path).save("b", LOCK)
    assert LockFolder(tmp_path).find(REQUEST) == newer
    assert LockFolder(tmp_path).find("f" * 12) is None


@pytest.mark.parametrize(("old", "new"), [('"cpu"', '"cuda"'), ('"widget"', '"../widget"')])
def test_an_edited_lock_is_refused(tmp_path, old, new):
    name = LockFolder(tmp_path).save("a", LOCK)
    path = tmp_path / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(RecordError, match="is damaged or was edited"):
        LockFolder(tmp_path).read(name)


def test_a_name_cannot_lead_out_of_the_folder(tmp_path):
    name = LockFolder(tmp_path).save("a", LOCK)
    (tmp_path / "locks").mkdir()
    with pytest.raises(RecordError, match="No such file"):
        LockFolder(tmp_path / "locks").read(f"../{name}")
