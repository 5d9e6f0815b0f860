import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.lab import BAD, lingering, wait_for

from harness.base.host import eviction
from harness.base.host.cache import Cache
from harness.base.host.threads import Stop

MB = 1 << 20


def key(number):
    return f"{number:016x}"


def store(folder, *numbers, ends=True):
    cache = Cache(folder, Stop())
    for number in numbers:
        cache.tree("wheels", key(number), lambda root: (root / "data").write_bytes(bytes([1]) * MB))
    if ends:
        cache.leases.end()
    return cache


def trim(folder, limit, remove_image=lambda tag: True, room=0):
    """Trim the cache, and return the numbers of the wheels that are left."""
    eviction.trim(Cache(folder, Stop()), int(limit), remove_image, room)
    return sorted(int(path.name, 16) for path in folder.glob("wheels/*"))


def on_disk(folder):
    kibibytes = subprocess.check_output(["du", "-sk", folder]).split()[0]
    return int(kibibytes) << 10


def test_the_least_recently_used_entry_goes_first_and_a_held_one_never(tmp_path):
    running = store(tmp_path, 1, ends=False)
    for number in (2, 3, 4, 5, 2):
        store(tmp_path, number)
        for path in tmp_path.glob("wheels/*"):
            os.utime(path, (0, path.stat().st_mtime - 10))
    assert trim(tmp_path, 6 * MB) == [1, 2, 3, 4, 5]
    assert trim(tmp_path, 3.9 * MB) == [1, 2, 5]
    assert trim(tmp_path, 4096) == [1]
    running.leases.end()
    assert trim(tmp_path, 4096) == []


def test_growth_is_noticed_without_a_new_count(tmp_path):
    assert trim(tmp_path, 3 * MB) == []
    store(tmp_path, 1, 2, 3, 4)
    assert eviction.estimate_usage(Cache(tmp_path, Stop())) == pytest.approx(on_disk(tmp_path), rel=0.05)
    assert len(trim(tmp_path, 3 * MB)) == 2


@pytest.mark.parametrize(
    "name", ["images/holiday.jpg", "tools/backup-20240115123000/all", "github/extension/manifest.json", "tool-caches/x"]
)
def test_files_of_the_user_in_the_same_folder_neither_count_nor_go(tmp_path, name):
    users_file = tmp_path / name
    users_file.parent.mkdir(parents=True)
    users_file.write_bytes(b"1" * 9 * MB)
    store(tmp_path, 1)
    assert trim(tmp_path, 2 * MB) == [1]
    assert trim(tmp_path, 4096) == []
    assert users_file.exists()


def test_an_entry_that_cannot_be_removed_keeps_no_other_from_going(tmp_path, monkeypatch):
    store(tmp_path, 1, 2)
    real_rename = Path.rename

    def rename_all_but_the_first(path, target):
        if path.name == key(1):
            raise PermissionError
        return real_rename(path, target)

    monkeypatch.setattr(Path, "rename", rename_all_but_the_first)
    assert trim(tmp_path, 4096) == [1]


@pytest.mark.parametrize(("limit", "room", "is_kept"), [(MB // 2, 0, True), (1, 0, False), (1, 1, True)])
def test_a_small_file_goes_last_and_never_to_make_room(tmp_path, limit, room, is_kept):
    small_file = tmp_path / "upgrades" / key(9)
    small_file.parent.mkdir()
    small_file.write_text("saves much work")
    os.utime(small_file, (0, 0))
    store(tmp_path, 1)
    assert trim(tmp_path, limit, room=room) == []
    assert small_file.exists() is is_kept


def test_an_image_counts_and_its_marker_stays_until_the_engine_removes_it(tmp_path):
    (tmp_path / "images").mkdir()
    marker = tmp_path / f"images/cell-{key(1)}"
    marker.write_text(str(9 * MB))
    os.utime(marker, (0, 0))
    store(tmp_path, 2)
    assert trim(tmp_path, 5 * MB, lambda tag: False) == [2]
    assert marker.exists()
    removed_tags = []

    def remove_image(tag):
        removed_tags.append(tag)
        return True

    trim(tmp_path, 5 * MB, remove_image)
    assert removed_tags == [marker.name]
    assert not marker.exists()


@pytest.mark.parametrize("call", ["rename", "unlink", "rmdir"])
def test_a_kill_in_the_middle_damages_nothing_and_ends_what_was_held(tmp_path, call):
    store(tmp_path, 1, 2, 3)
    code = f"""
import os, pathlib
from harness.base.host import cache, eviction, threads
opened = cache.Cache(pathlib.Path({str(tmp_path)!r}), threads.Stop())
opened.hold("wheels/{key(3)}")
real_call = os.{call}
def call_and_die(*paths, **options):
    real_call(*paths, **options)
    if "evicted" in str(paths):
        os.kill(os.getpid(), 9)
os.{call} = call_and_die
eviction.trim(opened, 4096, bool)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    cache = Cache(tmp_path, Stop())
    assert [bool(cache.intact_tree("wheels", path.name)) for path in tmp_path.glob("wheels/*")] == [True, True]
    cache.leases.end()
    assert trim(tmp_path, 4096) == []
    assert on_disk(tmp_path) < MB / 4


def test_releases_share_the_files_that_they_have_in_common(lab, own_cache):
    shared = f"data = '{os.urandom(MB).hex()}'"
    for version in ("1.0", "1.1"):
        lab.index.publish("widget", version, f"from . import big\n{BAD}# {version}", files={"widget/big.py": shared})
    lab.recipe(matrix={"widget": "1.0"})
    lab.matrix()
    before = on_disk(own_cache)
    assert lab.cell(matrix={"widget": "1.1"}).verdict == "reproduced"
    assert on_disk(own_cache) - before < MB
    # A damaged file is not handed on to the next release.
    next(own_cache.glob("wheels/*/files/**/big.py")).write_text("raise KeyError")
    lab.index.publish("widget", "1.2", f"from . import big\n{BAD}# 1.2", files={"widget/big.py": shared})
    lab.recipe(matrix={"widget": "*"})
    assert [entry.verdict for entry in lab.matrix().entries] == ["reproduced"] * 3


def test_another_call_evicts_nothing_from_under_a_run_and_the_last_one_keeps_the_limit(lab, own_cache, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_LIMIT", "1m")
    code, running = lingering(100)
    lab.index.publish("widget", "1.0", f"{code}from .late import work", files={"widget/late.py": BAD})
    lab.recipe(timeout=200)
    process = lab.start("matrix", "bug")
    (sleeper,) = wait_for(running)
    lab.index.publish("gadget", "1.0", BAD)
    lab.recipe("import gadget\ngadget.work()", name="other", matrix={"gadget": "1.0"})
    assert lab.matrix(name="other").entries[0].verdict == "reproduced"
    assert not list(own_cache.glob("wheels/*/files/**/gadget"))
    sleeper.kill()
    process.communicate()
    assert lab.verdicts() == {"1.0": "reproduced"}
    assert on_disk(own_cache) <= MB
    assert "of at most 1.0 MB" in lab.repro("doctor").stdout


def test_a_limit_that_is_no_size_is_refused(desk, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_LIMIT", "lots")
    assert 'REPRO_CACHE_LIMIT: "lots" is not a size' in desk.refusal("doctor")
