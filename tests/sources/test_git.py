import base64

import pytest
from support.github import TOKEN
from support.lab import Notices
from support.repository import Checkout

from harness import HarnessError
from harness.base.errors import Refused
from harness.environments.builds.project import Project, folder_of
from harness.sources import checkout
from harness.sources.clients import Sources
from harness.sources.git import Repository


def files_at_head(address, notices=None):
    repository = Repository(Sources(progress=notices or Notices()), str(address))
    repository.update()
    return repository.files(repository.head())


def test_no_hook_or_filter_runs_and_the_checkout_is_untouched(tmp_path):
    repo, mark = Checkout(tmp_path / "repo"), tmp_path / "ran"
    repo.commit({"a.py": "plain", ".gitattributes": "* filter=theirs export-ignore"})
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        repo.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {mark}"})
        (repo.folder / ".git/hooks" / hook).chmod(0o755)
    for key in ("filter.theirs.smudge", "filter.theirs.clean", "core.fsmonitor", "uploadpack.packObjectsHook"):
        repo.git("config", key, f"touch {mark}")
    before = {path: path.stat().st_mtime_ns for path in repo.folder.rglob("*")}
    assert files_at_head(repo.folder)["a.py"] == b"plain"
    assert checkout.from_folder(Sources(), repo.folder)["a.py"] == b"plain"
    assert not mark.exists()
    assert {path: path.stat().st_mtime_ns for path in repo.folder.rglob("*")} == before


def test_submodules_and_inner_links_are_followed_and_outer_links_are_not(tmp_path):
    Checkout(tmp_path / "library").commit({"lib.c": "int x;"})
    repo = Checkout(tmp_path / "repo")
    repo.git("submodule", "add", "-q", "../library", "vendor")
    (tmp_path / "secret").write_text("kept outside")
    (repo.folder / "outer").symlink_to(tmp_path / "secret")
    (repo.folder / "inner").symlink_to("vendor")
    repo.commit({})
    expected = {".gitmodules", "vendor/lib.c", "inner/lib.c"}
    assert files_at_head(repo.folder).keys() == expected
    assert files_at_head(repo.folder.as_uri()).keys() == expected
    assert checkout.from_folder(Sources(), repo.folder).keys() == expected


def with_submodule(folder, settings):
    repo = Checkout(folder / "repo")
    commit = repo.commit({".gitmodules": f'[submodule "x"]\npath = x\n{settings}\n'})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},x")
    repo.git("commit", "-qm", "Add it")
    return repo.folder


def test_a_submodule_cannot_name_a_command(tmp_path):
    assert files_at_head(with_submodule(tmp_path, "url = ext::false"), notices := Notices()).keys() == {".gitmodules"}
    assert "is not fetched" in notices


def test_a_submodules_server_is_called_only_with_consent(tmp_path, index):
    files_at_head(with_submodule(tmp_path, f"url = {index.url}/x.git"), notices := Notices())
    assert "add --fetch 127.0.0.1" in notices
    assert not index.requests


def test_a_submodule_that_is_not_to_be_updated_is_skipped(tmp_path):
    assert files_at_head(with_submodule(tmp_path, "url = ext::false\nupdate = none")).keys() == {".gitmodules"}


def test_a_sha256_repository_is_read_where_bare_ones_must_be_named(tmp_path, monkeypatch):
    for name, text in {"COUNT": "1", "KEY_0": "safe.bareRepository", "VALUE_0": "explicit"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", text)
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    repo = Checkout(tmp_path / "repo")
    repo.commit({"a.py": "text"})
    monkeypatch.delenv("GIT_DEFAULT_HASH")
    assert files_at_head(repo.folder) == {"a.py": b"text"}


def test_the_subjects_folder_is_found_among_several():
    files = {
        "pyproject.toml": b"[project]",
        "libs/core/pyproject.toml": b'name = "my-widget-core"',
        "libs/w/setup.py": b"setup(name='My_Widget')",
    }
    assert folder_of("my-widget", files) == "libs/w/"
    assert folder_of("other", files) == ""


def test_main_is_the_default_branch_whatever_is_checked_out(tmp_path):
    repo = Checkout(tmp_path / "repo")
    repo.commit({"a.py": "main"})
    repo.git("clone", "-q", ".", "../clone")
    repo.git("-C", "../clone", "rm", "-q", "a.py")
    repo.git("-C", "../clone", "commit", "-qm", "Not pushed")
    repo.git("checkout", "-qb", "attempt")
    repo.commit({"a.py": "mine"})
    assert files_at_head(repo.folder) == files_at_head(tmp_path / "clone") == {"a.py": b"main"}


def test_the_token_is_sent_for_the_users_repository_alone(github):
    github.failing["/refs"] = 404
    for untrusted in (False, True):
        with pytest.raises(HarnessError):
            Repository(Sources(), github.address, untrusted=untrusted).update()
    ours, theirs = (token for *_, token in github.log)
    assert (base64.b64decode(ours.split()[1]).decode(), theirs) == (f"x-access-token:{TOKEN}", None)


def test_versioneer_gets_a_tag_with_its_own_prefix():
    files = {"pyproject.toml": b'[tool.versioneer]\ntag_prefix = "v"\n'}
    assert Project(label="widget", files=files).tag("2.1") == "v2.1"


def test_a_server_that_refuses_us_is_trouble_and_not_bad_input(github):
    github.failing["/info/refs"] = 401
    with pytest.raises(Refused):
        Repository(Sources(), github.address).update()
