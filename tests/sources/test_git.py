import base64

import pytest
from support.github import TOKEN
from support.lab import Notices
from support.repository import Checkout

from harness import HarnessError, InputError
from harness.base.errors import Refused
from harness.environments.builds.project import SourceTree, find_project_folder
from harness.sources import checkout
from harness.sources.clients import Sources
from harness.sources.git import Repository


def files_at_head(address, notices=None):
    repository = Repository(Sources(progress=notices or Notices()), str(address))
    repository.update()
    return repository.files(repository.head())


def test_no_hook_or_filter_runs_and_the_checkout_is_untouched(tmp_path):
    repo = Checkout(tmp_path / "repo")
    mark = tmp_path / "ran"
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
    return repo


def test_a_submodule_cannot_name_a_command(tmp_path):
    repo = with_submodule(tmp_path, "url = ext::false")
    notices = Notices()
    assert files_at_head(repo.folder, notices).keys() == {".gitmodules"}
    assert "is not fetched" in notices


def test_a_submodules_server_is_called_only_with_consent(tmp_path, index):
    repo = with_submodule(tmp_path, f"url = {index.url}/x.git")
    notices = Notices()
    files_at_head(repo.folder, notices)
    assert "add --fetch 127.0.0.1" in notices
    assert not index.requests


def test_a_submodule_that_is_not_to_be_updated_is_skipped(tmp_path):
    repo = with_submodule(tmp_path, "url = ext::false\nupdate = none")
    notices = Notices()
    assert files_at_head(repo.folder, notices).keys() == {".gitmodules"}
    assert "is not fetched" not in notices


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
    assert find_project_folder("my-widget", files) == "libs/w/"
    assert find_project_folder("other", files) == ""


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
    trusted_header, untrusted_header = [header for *_, header in github.log]
    assert base64.b64decode(trusted_header.split()[1]).decode() == f"x-access-token:{TOKEN}"
    assert untrusted_header is None


def test_versioneer_gets_a_tag_with_its_own_prefix():
    files = {"pyproject.toml": b'[tool.versioneer]\ntag_prefix = "v"\n'}
    assert SourceTree(label="widget", files=files).tag("2.1") == "v2.1"


def test_a_server_that_refuses_us_is_an_infrastructure_error_and_not_bad_input(github):
    github.failing["/info/refs"] = 401
    with pytest.raises(Refused):
        Repository(Sources(), github.address).update()


def test_a_relative_ref_is_found_by_fetching_the_history(tmp_path):
    repo = Checkout(tmp_path / "repo")
    first = repo.commit({"a.py": "1"})
    repo.commit({"a.py": "2"})
    assert Repository(Sources(), str(repo.folder)).fetch_ref("main~1") == first


@pytest.mark.parametrize(("ref", "message"), [("--all", "is not a git ref"), ("nope", "has no commit, branch or tag")])
def test_a_bad_ref_is_refused(tmp_path, ref, message):
    repo = Checkout(tmp_path / "repo")
    repo.commit({"a.py": "1"})
    with pytest.raises(InputError, match=message):
        Repository(Sources(), str(repo.folder)).fetch_ref(ref)


def test_the_commits_of_a_range_come_after_their_parents(tmp_path):
    repo = Checkout(tmp_path / "repo")
    first, second, third = [repo.commit({"a.py": text}) for text in ("1", "2", "3")]
    repository = Repository(Sources(), str(repo.folder))
    repository.update()
    assert list(repository.parents_between(first, third).items()) == [(second, [first]), (third, [second])]


@pytest.mark.parametrize(
    ("origin", "page"),
    [
        ("git@git.invalid:team/widget.git", "https://git.invalid/team/widget/commit"),
        ("https://ann:secret@bitbucket.org/team/widget/", "https://bitbucket.org/team/widget/commits"),
    ],
)
def test_a_commit_links_to_its_page_at_the_origin(tmp_path, origin, page):
    repo = Checkout(tmp_path / "repo")
    commit = repo.commit({"a.py": "1"})
    repo.git("remote", "add", "origin", origin)
    repository = Repository(Sources(), str(repo.folder))
    assert repository.describe_with_link(repository.fetch_ref("main")).link == f"{page}/{commit}"


def test_a_remote_repositorys_submodule_cannot_be_a_local_one(tmp_path):
    Checkout(tmp_path / "private").commit({"secret": ""})
    repo = with_submodule(tmp_path, f"url = {tmp_path / 'private'}")
    repo.git("remote", "add", "origin", "https://git.invalid/team/widget")
    notices = Notices()
    assert files_at_head(repo.folder, notices).keys() == {".gitmodules"}
    assert "is not fetched" in notices
