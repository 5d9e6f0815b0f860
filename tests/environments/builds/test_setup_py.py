"""Sources that have only a setup.py, built by the real setuptools."""

from support.repository import Checkout

import harness

SETUP = "import setuptools\nsetuptools.setup(name='shop', version='2', packages=['shop'], package_dir={'': 'lib'})\n"


def test_a_folder_of_tests_with_the_packages_name_is_not_imported_in_its_place(public_lab, monkeypatch):
    project = Checkout(public_lab.folder / "project")
    project.write(
        {
            "setup.py": SETUP,
            "lib/shop/__init__.py": "is_the_package = True",
            "tests/shop/__init__.py": "",
            "check.py": "from shop import is_the_package",
            "before.txt": "iniconfig==1.1.1",
            "after.txt": "iniconfig==2.0.0",
        }
    )
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("XDG_STATE_HOME", str(public_lab.folder / "state"))
    upgrade = harness.culprit(["python", "check.py"], public_lab.options(runs=1), good="before.txt", bad="after.txt")
    assert upgrade.nothing_broke, upgrade.stopped
