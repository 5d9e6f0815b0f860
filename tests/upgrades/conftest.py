"""Fixtures that run `culprit` with the real index client and resolver, but without an engine."""

import pytest
from support.repository import Checkout

from harness.base.model.lock import Base
from harness.pipeline.session import Options, Session
from harness.sources.bases.choice import BaseImages
from harness.upgrades.environments.settings import read_settings
from harness.upgrades.environments.setup import DependencyFlags, set_up
from harness.upgrades.project.project import read_project

BASE = Base(kind="registry", python="3.12.4", arch="x86_64", digest="sha256:" + "0" * 64, size=0)


@pytest.fixture
def app(double, monkeypatch):
    """The user's project, which is also the current folder. Its Python image is made up, so none is downloaded."""
    monkeypatch.setattr(BaseImages, "choose", lambda *_: BASE)
    checkout = Checkout(double.folder / "app")
    monkeypatch.chdir(checkout.folder)
    return checkout


@pytest.fixture
def prepare(app, tmp_path):
    """A function that reads the project, and resolves its two sides."""
    with Session(Options()) as session:

        def prepare(good="old.txt", bad="new.txt", **flags):
            project = read_project(session.sources, app.folder, ["python", "check.py"], tmp_path)
            return set_up(session, project, read_settings("3.12", {}), DependencyFlags(**flags), good=good, bad=bad)

        yield prepare
