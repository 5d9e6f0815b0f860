import os

import pytest

from harness.base.errors import MachineError
from harness.base.host.cache import Cache
from harness.base.host.hardlinks import HardlinkIndex
from harness.base.host.threads import Stop


@pytest.fixture
def cache(tmp_path):
    opened = Cache(tmp_path, Stop())
    yield opened
    opened.leases.end()


def writing(text):
    return lambda root: (root / "data").write_text(text)


def contents(tree):
    return {file.name: file.read() for file in tree.files()}


def test_an_entry_is_built_only_once(cache):
    cache.tree("wheels", "key", writing("first"))
    assert contents(cache.tree("wheels", "key", writing("second"))) == {"data": b"first"}


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda root: (root / "data").write_text(""), id="truncated"),
        pytest.param(lambda root: os.utime(root / "data", (0, 0)), id="edited"),
        pytest.param(lambda root: (root / "extra").touch(), id="added"),
        pytest.param(lambda root: (root / "data").unlink(), id="missing"),
    ],
)
def test_a_damaged_entry_is_built_again(cache, damage):
    damage(cache.tree("wheels", "key", writing("first")).root)
    assert contents(cache.tree("wheels", "key", writing("second"))) == {"data": b"second"}


def test_a_build_that_fails_leaves_nothing_behind(cache):
    with pytest.raises(MachineError):
        cache.tree("wheels", "key", lambda root: (root / "no/such/folder").write_text(""))
    assert not cache.has("wheels", "key")
    assert os.listdir(cache.folder / "scratch") == []


def test_a_tree_lists_links_and_executable_files(cache):
    def fill(root):
        (root / "program").touch(0o755)
        (root / "link").symlink_to("program")

    files = cache.tree("tools", "key", fill).files()
    assert [(file.name, file.link, file.executable) for file in files] == [
        ("link", "program", False),
        ("program", None, True),
    ]


def test_the_manifest_keeps_its_stored_format(cache):
    def fill(root):
        (root / "a").write_text("xy")
        os.utime(root / "a", ns=(0, 0))

    # The SHA-256 of the text [["a", 2, 0]].
    assert (
        cache.tree("wheels", "key", fill).manifest()
        == b'"3b3a2aa8b2887741b4ba107132eba3145657b0c08797bb0a7e024d239219720c"'
    )


def test_prune_is_alone_only_while_no_other_invocation_uses_the_cache(cache):
    with Cache(cache.folder, Stop()).in_use(), cache.exclusive() as is_alone:
        assert not is_alone
    with cache.exclusive() as is_alone:
        assert is_alone


def test_what_is_added_during_a_recount_is_not_lost(cache):
    cache.hold("wheels/key")
    cache.recount(lambda: 100)

    def count():
        cache.add_to_total(7)
        return 50

    assert cache.recount(count) == 50
    assert cache.running_total() == 57


def store_release(cache, key, *names):
    """Store an entry whose files are all equal, and return the path of the last."""

    def fill(root):
        index = HardlinkIndex(cache, "wheels", "widget", key, root)
        for name in names:
            index.write("identity", f"{root}/{name}", b"content", executable=False)
        index.save()

    return cache.tree("wheels", key, fill).root / names[-1]


def test_equal_files_are_stored_once_within_and_across_entries(cache):
    store_release(cache, "old", "a.py", "folder/b.py")
    assert store_release(cache, "new", "c.py").stat().st_nlink == 3


@pytest.mark.parametrize("damage", [lambda path: path.write_text(""), os.unlink], ids=["truncated", "evicted"])
def test_a_damaged_file_is_not_linked_into_a_new_entry(cache, damage):
    damage(store_release(cache, "old", "a.py"))
    assert store_release(cache, "new", "a.py").read_text() == "content"


def test_a_link_without_a_target_gets_the_files_old_name(cache):
    store_release(cache, "old", "folder/a.py")
    tree = cache.tree(
        "wheels", "new", lambda root: HardlinkIndex(cache, "wheels", "widget", "new", root).link("identity")
    )
    assert contents(tree) == {"folder/a.py": b"content"}
