import pytest

from harness import Progress
from harness.base.errors import Untestable
from harness.base.host.cache import Cache
from harness.base.host.threads import Stop
from harness.sources.conda import Conda
from harness.sources.system import SystemPackages


class FakeConda:
    """Solves anything but "missing" to one package, and remembers what was asked for."""

    packages = staticmethod(Conda.packages)

    def __init__(self):
        self.solved = []

    def solve(self, specs, arch, glibc):
        self.solved.append(specs)
        if "missing" in specs:
            raise Untestable("no-release", "no candidates")
        return [{"subdir": "linux-64", "fn": "jq-1.conda", "sha256": "a" * 64, "size": 1}]

    def install(self, packages, arch, target, prefix):
        for name in ("bin/jq", "share/man/jq.1"):
            (target / name).parent.mkdir(parents=True)
            (target / name).touch()


@pytest.fixture
def conda():
    return FakeConda()


@pytest.fixture
def new_system(conda, tmp_path):
    return lambda: SystemPackages(conda, Cache(tmp_path, Stop()), Progress())


def test_no_packages_need_no_solver(conda, new_system):
    assert new_system().solve([], "x86_64") == ()
    assert conda.solved == []


def test_a_solution_is_reused_by_later_invocations_whatever_the_order(conda, new_system):
    assert new_system().solve(["jq", "git"], "x86_64") == new_system().solve(["git", "jq"], "x86_64")
    assert conda.solved == [["git", "jq"]]


def test_compiler_stands_for_a_toolchain_of_the_cells_architecture(conda, new_system):
    new_system().solve(["compiler"], "aarch64")
    assert {"gcc 12.*", "gxx 12.*", "sysroot_linux-aarch64 2.28.*"} <= set(conda.solved[0])


def test_a_missing_package_makes_the_cell_untestable(new_system):
    with pytest.raises(Untestable) as caught:
        new_system().solve(["missing"], "x86_64")
    assert caught.value.detail == "conda-forge cannot supply missing: no candidates"


def test_files_go_into_their_own_folder_without_documentation(new_system):
    system = new_system()
    packages = system.solve(["jq"], "x86_64")
    assert [file.name for file in system.files(packages, "x86_64")] == ["opt/system/bin/jq"]
    assert system.has(packages)
