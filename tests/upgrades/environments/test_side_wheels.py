"""Which wheels a side gets, with the real resolver and an index on loopback."""

import hashlib
from contextlib import closing

import pytest
from support.index import Index

from harness.base.errors import InputError

POETRY_APPLICATION = """
[build-system]
requires = ["poetry-core>=2"]
build-backend = "poetry.core.masonry.api"
[tool.poetry]
name = "shop"
package-mode = false
[tool.poetry.dependencies]
clock = ">=3"
registry-reader = {version = "^2", platform = "win32"}
"""


@pytest.fixture(autouse=True)
def clock(index):
    for version in ("3.0", "3.1", "3.2"):
        index.publish("clock", version)


def versions(wheels):
    return {name: wheel.version for name, wheel in wheels.items()}


def test_a_constraint_gives_the_version_of_an_indirect_dependency(app, index, prepare):
    index.publish("planner", "5.0", requires=["clock"])
    app.write({"old.txt": "planner==5.0\n-c spring.txt", "spring.txt": "clock==3.0"})
    app.write({"new.txt": "planner==5.0\n-c autumn.txt", "autumn.txt": "clock==3.1"})
    setup = prepare()
    assert versions(setup.good_wheels) == {"planner": "5.0", "clock": "3.0"}
    assert versions(setup.bad_wheels) == {"planner": "5.0", "clock": "3.1"}


def test_a_public_file_does_not_stand_in_for_a_private_one_with_another_hash(app, prepare):
    with closing(Index()) as private:
        private.publish("clock", "3.1", "is_ours = True")
        sha256 = hashlib.sha256(private.files["clock-3.1-py3-none-any.whl"]).hexdigest()
        app.write({"old.txt": "clock==3.0", "new.txt": f"-i {private.url}\nclock==3.1 --hash=sha256:{sha256}"})
        with pytest.raises(InputError, match=r"add --fetch 127\.0\.0\.1"):
            prepare()


def test_a_poetry_application_gets_its_dependencies_for_linux_without_a_build(app, index, prepare):
    app.write({"pyproject.toml": POETRY_APPLICATION, "old.txt": "clock==3.0", "new.txt": "clock==3.1"})
    assert prepare().bad_wheels["clock"].version == "3.1"
    assert [path for path in index.requests if "poetry-core" in path or "registry-reader" in path] == []
