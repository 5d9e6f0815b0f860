"""From a project's files to the wheels of both sides, with the real resolver and an index on loopback."""

import hashlib
import subprocess
import sys
from contextlib import closing

import pytest
from support.index import Index, wheel
from uv import find_uv_bin

from harness.base.errors import InputError

PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'


@pytest.fixture(autouse=True)
def widget(index):
    index.publish("widget", "1.0", day="2024-01-01")
    index.publish("widget", "2.0", day="2024-06-01")


def versions(wheels):
    return {name: wheel.version for name, wheel in wheels.items()}


def test_by_default_the_last_commit_is_compared_with_the_working_tree(app, prepare):
    app.commit({"requirements.txt": "widget==1.0"})
    app.write({"requirements.txt": "widget==2.0"})
    setup = prepare("HEAD", None)
    assert (setup.good.label, versions(setup.good_wheels)) == ("requirements.txt at HEAD", {"widget": "1.0"})
    assert (setup.bad.label, versions(setup.bad_wheels)) == ("requirements.txt as it is now", {"widget": "2.0"})


def test_a_day_resolves_the_input_of_a_compiled_file(app, prepare):
    app.write({"requirements.in": "widget", "requirements.txt": "widget==1.0"})
    setup = prepare("2024-02-01", "2024-07-01")
    assert versions(setup.good_wheels) == {"widget": "1.0"}
    assert versions(setup.bad_wheels) == {"widget": "2.0"}


def test_a_uv_lock_gives_only_the_chosen_groups(app, index, prepare):
    for name in ("linter", "sphinx"):
        index.publish(name, "1.0")
    groups = '[dependency-groups]\ndev = ["linter"]\ndocs = ["sphinx"]\n'
    app.write({"pyproject.toml": PYPROJECT + 'dependencies = ["widget"]\n' + groups})
    lock = [find_uv_bin(), "lock", "-q", "--no-cache", "--default-index", index.url, "--python", sys.executable]
    subprocess.run(lock, check=True)
    assert versions(prepare("uv.lock", "uv.lock").good_wheels) == {"app": "1", "widget": "2.0", "linter": "1.0"}


def test_a_dependency_that_only_the_other_side_pins_gets_that_version(app, index, prepare):
    index.publish("gadget", "1.0", requires=["widget"])
    app.write({"old.txt": "gadget==1.0\nwidget==1.0", "new.txt": "gadget==1.0"})
    assert versions(prepare().bad_wheels) == {"gadget": "1.0", "widget": "1.0"}


def test_of_a_locks_versions_the_newest_that_the_project_allows_is_taken(app, prepare):
    lock = '[[package]]\nname = "widget"\nversion = "1.0"\n[[package]]\nname = "widget"\nversion = "2.0"\n'
    app.write({"pyproject.toml": PYPROJECT + 'dependencies = ["widget<2"]', "poetry.lock": lock})
    assert prepare("poetry.lock", "poetry.lock").good_wheels["widget"].version == "1.0"


def test_another_file_of_requirements_gives_the_version_of_an_unpinned_package(app, index, prepare):
    index.publish("gadget", "1.0", requires=["widget"])
    app.commit({"requirements.txt": "gadget==1.0", "requirements/prod.txt": "widget==1.0"})
    assert prepare("HEAD", None).bad_wheels["widget"].version == "1.0"


def test_an_override_can_remove_a_dependency(app, index, prepare):
    index.publish("gadget", "1.0", requires=["widget"])
    override = """[tool.uv]\noverride-dependencies = ["widget; python_version < '3'"]\n"""
    app.write({"pyproject.toml": override, "old.txt": "gadget==1.0", "new.txt": "gadget==1.0"})
    assert versions(prepare().good_wheels) == {"gadget": "1.0"}


def test_a_release_after_the_projects_cutoff_is_not_offered(app, prepare):
    app.write({"pyproject.toml": '[tool.uv]\nexclude-newer = "2024-03-01"', "old.txt": "widget==1.0"})
    releases = prepare(bad="old.txt").resolver.releases("widget")
    assert [str(version) for version in releases] == ["1.0"]


def test_a_package_for_windows_is_left_out(app, index, prepare):
    index.upload("pywin32", "pywin32-306-cp312-cp312-win_amd64.whl", b"")
    app.write({"old.txt": "widget==1.0\npywin32==306", "new.txt": "widget==2.0"})
    assert prepare().left_out == {"pywin32": "it is not made for Linux"}


def test_of_a_releases_wheels_the_one_with_the_locks_hash_is_taken(app, index, prepare):
    index.publish("widget", "2.0", tag="cp312-cp312-manylinux2014_x86_64")
    sha256 = hashlib.sha256(index.files["widget-2.0-py3-none-any.whl"]).hexdigest()
    app.write({"old.txt": "widget==1.0", "new.txt": f"widget==2.0 --hash=sha256:{sha256}"})
    assert prepare().bad_wheels["widget"].filename == "widget-2.0-py3-none-any.whl"


def test_a_find_links_folder_is_used_only_for_a_file_that_the_index_lacks(app, prepare):
    app.write({"old.txt": "-f wheels\nwidget==1.0", "new.txt": "-f wheels\nwidget==2.0", "wheels/README": ""})
    for filename, content in (wheel("widget", "1.0"), wheel("widget", "2.0", "patched = True")):
        (app.folder / "wheels" / filename).write_bytes(content)
    setup = prepare()
    assert setup.good_wheels["widget"].source == "index"
    assert setup.bad_wheels["widget"].source == "candidate"


def test_an_index_that_only_the_lock_names_is_not_called_without_consent(app, prepare):
    with closing(Index()) as private:
        app.write({"old.txt": "widget==1.0", "new.txt": f"--index-url {private.url}\nwidget==2.0"})
        with pytest.raises(InputError, match=r"add --fetch 127\.0\.0\.1"):
            prepare()
        assert private.requests == []


def test_a_mirror_is_not_needed_if_the_users_index_has_the_locked_files(app, index, prepare):
    sha256 = hashlib.sha256(index.files["widget-2.0-py3-none-any.whl"]).hexdigest()
    with closing(Index()) as mirror:
        app.write({"old.txt": "widget==1.0", "new.txt": f"-i {mirror.url}\nwidget==2.0 --hash=sha256:{sha256}"})
        assert prepare().bad_wheels["widget"].sha256 == sha256
        assert mirror.requests == []


@pytest.mark.parametrize(
    ("bad", "content", "message"),
    [
        ("new.txt", "widget>=2", 'new.txt:1: "widget>=2" is a range'),
        ("new.txt", "", "new.txt pins no package"),
        ("new.txt", "widget==9", "new.txt cannot be installed on Python 3.12"),
        ("new.txt", f"widget==2.0 --hash=sha256:{'0' * 64}", "has a hash that new.txt lists"),
        ("new.txt", "-f gone\nwidget==2.0", "--find-links does not name a folder"),
        ("new.txt", "./gone", "neither a folder nor a wheel"),
        ("2024-13-01", "", "2024-13-01 is not a valid date"),
        ("v9", "", '"v9" is not a file, a day'),
        (None, "", "has no lock"),
    ],
)
def test_a_side_that_cannot_be_used_is_refused(app, prepare, bad, content, message):
    app.write({"old.txt": "widget==1.0", "new.txt": content})
    with pytest.raises(InputError, match=message):
        prepare(bad=bad)
