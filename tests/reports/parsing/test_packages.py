from dataclasses import replace

import pytest
from packaging.version import Version

from harness.base.model.release import Download, Release
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.packages import Packages
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import report_from_text
from harness.reports.parsing.steps import Step

WHEEL = Download(filename="any.whl", url="", sha256=None, size=1, uploaded=None, requires_python=None, yanked=False)


def packages(text="", requested=(), repository=None):
    """Read a report against an index that has release 1.0 of every name."""
    report = replace(report_from_text("issue", "issue.md", text), repository=repository)
    return Packages(parse(report), requested, (), lambda name: {Version("1.0"): Release(version="1.0", files=(WHEEL,))})


def program(code):
    return Interpretation((Step(code, "typed"),))


@pytest.mark.parametrize(
    ("text", "module", "package"),
    [
        ("", "yaml", "pyyaml"),
        ("My gadget fails.", "gadget", None),
        ("pip install python-gadget", "gadget", "python-gadget"),
        ("pip install 'gadget[fast]'", "gadget", "gadget[fast]"),
        ("pip install opencv-contrib-python", "cv2", "opencv-contrib-python"),
        ("# utils fails\n", "utils", None),
    ],
)
def test_a_module_has_a_package_only_if_it_is_well_known_or_the_report_names_one(text, module, package):
    assert packages(text).of_module(module) == package


@pytest.mark.parametrize(
    ("text", "module", "package"),
    [("", "gadget", "gadget"), ("I use django-gadget.", "gadget", "django-gadget"), ("", "myapp", None)],
)
def test_an_unknown_modules_package_is_guessed_unless_it_sounds_local(text, module, package):
    assert packages(text).guess_package(module) == package


@pytest.mark.parametrize(
    ("repository", "code", "subject"),
    [
        ("Lightning-AI/pytorch-lightning", "import torch, lightning", "lightning"),
        ("Lightning-AI/pytorch-lightning", "import lightning, pytorch_lightning", "pytorch-lightning"),
        ("Lightning-AI/lightning", "import pytorch_lightning", "pytorch-lightning"),
        ("pytorch/vision", "import torch, torchvision", "torchvision"),
        ("pytest-dev/pytest-django", "import django", "pytest-django"),
    ],
)
def test_the_subject_is_the_repositorys_package_that_the_code_uses(repository, code, subject):
    assert packages(repository=repository).subject([program(code)]) == subject


def test_the_users_choice_is_the_subject():
    assert packages(requested=["rich"]).subject([program("import click")]) == "rich"


@pytest.mark.parametrize(("repository", "subject"), [("python-click", "click"), ("gadget", "gadget")])
def test_the_repositorys_package_is_the_subject(repository, subject):
    in_repository = packages(repository=f"https://github.com/acme/{repository}")
    assert in_repository.subject([program("import rich, click")]) == subject


def test_numpy_is_the_subject_only_if_nothing_else_is_used():
    assert packages().subject([program("import numpy, rich")]) == "rich"
    assert packages().subject([program("import numpy")]) == "numpy"


@pytest.mark.parametrize(("code", "is_certain"), [("import rich", True), ("import rich, click", False)])
def test_the_title_settles_the_subject_only_if_the_code_does_not_use_it(code, is_certain):
    assert packages("# click 1.0 breaks rich\n").is_named_as_subject("click", [program(code)]) is is_certain
