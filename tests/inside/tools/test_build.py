import pytest

from harness.inside.tools import build


@pytest.mark.parametrize(("is_sdist", "is_regenerated"), [(True, False), (False, True)])
def test_cython_sources_look_newer_than_their_output_only_in_a_checkout(tmp_path, is_sdist, is_regenerated):
    source = tmp_path / "fast.pyx"
    output = tmp_path / "fast.c"
    source.touch()
    output.touch()
    build._set_source_times(str(tmp_path), is_sdist=is_sdist)
    assert (source.stat().st_mtime > output.stat().st_mtime) is is_regenerated


def test_what_a_build_wrote_is_returned_without_sources_and_intermediate_files(tmp_path):
    (tmp_path / "fast.pyx").touch()
    build._set_source_times(str(tmp_path), is_sdist=False)
    (tmp_path / "target").mkdir()
    for name in ("fast.so", "fast.o", "target/fast.so"):
        (tmp_path / name).write_text("abc")
    assert build._generated_files(str(tmp_path)) == {"fast.so": "YWJj"}
