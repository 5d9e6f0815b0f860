import io
import tarfile

import pytest

from harness.base.errors import MachineError
from harness.base.host.cache import File, in_memory_file
from harness.containers.engines import archive


def as_tar(*files):
    return tarfile.open(fileobj=io.BytesIO(b"".join(archive.stream(files))))


def test_each_folder_comes_once_and_before_its_files():
    assert as_tar(in_memory_file("a/b/x", ""), in_memory_file("a/y", "")).getnames() == ["a", "a/b", "a/b/x", "a/y"]


def test_modes_and_links_are_kept():
    tar = as_tar(
        File("tmp", b"", 0, folder_mode=0o1777),
        File("tool", b"x", 1, executable=True),
        File("data", b"x", 1),
        File("link", b"", 0, link="tool"),
    )
    assert [(member.mode, member.linkname) for member in tar] == [
        (0o1777, ""),
        (0o755, ""),
        (0o644, ""),
        (0o777, "tool"),
    ]


def test_a_link_to_a_folder_is_not_replaced_by_a_folder():
    assert as_tar(File("lib", b"", 0, link="usr/lib"), in_memory_file("lib/x", "")).getnames() == ["lib", "lib/x"]


def test_a_file_of_several_pieces_arrives_whole(tmp_path):
    content = bytes(range(251)) * 10_000
    (tmp_path / "large").write_bytes(content)
    tar = as_tar(File("large", str(tmp_path / "large"), len(content)), in_memory_file("next", "after"))
    assert tar.extractfile("large").read() == content
    assert tar.extractfile("next").read() == b"after"


def test_a_file_that_has_shrunk_is_an_error(tmp_path):
    (tmp_path / "file").write_bytes(b"12")
    with pytest.raises(MachineError, match="changed while it was read"):
        as_tar(File("file", str(tmp_path / "file"), 3))


def test_a_missing_file_is_not_taken_for_a_broken_connection(tmp_path):
    with pytest.raises(MachineError, match="No such file"):
        as_tar(File("file", str(tmp_path / "file"), 3))
