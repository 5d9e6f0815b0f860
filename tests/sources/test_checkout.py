import pytest
from support.repository import Checkout

from harness import InputError
from harness.sources import checkout
from harness.sources.clients import Sources


@pytest.fixture
def repo(tmp_path):
    repo = Checkout(tmp_path / "widget")
    repo.commit({"a.py": "committed", ".gitignore": "*.log"})
    return repo


def listed(folder):
    return checkout.list_folder(Sources(), folder).paths.keys() - {".gitignore"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://git.invalid/a/b/pull/12/files", ("https://git.invalid/a/b", "refs/pull/12/head")),
        ("https://git.invalid/a/b/-/merge_requests/3", ("https://git.invalid/a/b", "refs/merge-requests/3/head")),
        ("git+https://ann@git.invalid/a/b@fix/it", ("https://ann@git.invalid/a/b", "fix/it")),
        ("git@git.invalid:a/b.git#main", ("git@git.invalid:a/b.git", "main")),
        ("https://git.invalid/a/b", ("https://git.invalid/a/b", "HEAD")),
        ("no-such-folder@main", None),
    ],
)
def test_an_address_is_split_into_a_repository_and_a_ref(text, expected):
    assert checkout.split_git_url(text) == expected


def test_a_ref_gives_the_committed_files_and_a_label(repo):
    repo.write({"a.py": "not committed"})
    label, files, *_ = checkout.from_git(Sources(), *checkout.split_git_url(f"{repo.folder}@main"))
    assert label == f"widget@main ({repo.git('rev-parse', 'HEAD')[:8]})"
    assert files["a.py"] == b"committed"


def test_new_files_are_listed_but_not_ignored_or_generated_ones(repo):
    repo.write({"new.py": "", "run.log": "", "dist/a.whl": "", "env/pyvenv.cfg": "", "env/lib/b.py": ""})
    assert listed(repo.folder) == {"a.py", "new.py"}


def test_untracked_secrets_are_left_out_and_named(repo):
    repo.commit({"tests/.env": "tracked"})
    repo.write({".env": "", "deploy/prod.env": "", ".aws/config": "", ".env.example": ""})
    assert listed(repo.folder) == {"a.py", "tests/.env", ".env.example"}
    assert checkout.list_folder(Sources(), repo.folder).secrets == [".aws/config", ".env", "deploy/prod.env"]


def test_a_link_is_kept_only_if_its_target_is(repo):
    repo.write({".env": "", "run.log": ""})
    for name, target in {"to-secret": ".env", "to-ignored": "run.log", "to-source": "a.py"}.items():
        (repo.folder / name).symlink_to(target)
    assert listed(repo.folder) == {"a.py", "to-source"}


def test_gitignore_applies_outside_a_repository(tmp_path):
    for name, text in {".gitignore": "*.log", "a.py": "", "run.log": ""}.items():
        (tmp_path / name).write_text(text)
    assert listed(tmp_path) == {"a.py"}


def test_a_folder_that_is_too_large_is_refused(repo):
    repo.write({"data": "x" * (1 << 20)})
    with pytest.raises(InputError, match="widget has more than 1 MiB"):
        checkout.list_folder(Sources(), repo.folder, 1 << 20)
