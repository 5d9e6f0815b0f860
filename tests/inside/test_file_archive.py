from harness.inside import file_archive


def test_files_come_back_at_their_paths_with_their_links_and_modes(tmp_path):
    program = tmp_path / "program"
    program.write_text("content")
    program.chmod(0o700)
    link = tmp_path / "link"
    link.symlink_to(program)
    packed = file_archive.pack([str(tmp_path), str(tmp_path / "absent")])
    program.unlink()
    link.unlink()
    file_archive.unpack(packed)
    assert link.readlink() == program
    assert (program.read_text(), program.stat().st_mode & 0o777) == ("content", 0o700)


def test_too_much_gives_no_archive_instead_of_a_partial_one(tmp_path, monkeypatch):
    monkeypatch.setattr(file_archive, "MAX_BYTES", 2000)
    for name in ("first", "second"):
        (tmp_path / name).write_bytes(bytes(1000))
    assert file_archive.pack([str(tmp_path)]) is None
