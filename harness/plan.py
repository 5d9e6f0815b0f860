"""From a recipe to its cells, and from a cell to what exactly is run. Pure: the index's releases are handed in."""

import math
from collections.abc import Callable, Mapping
from dataclasses import field
from itertools import product

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .cell import Cell
from .engines.protocol import Sandbox
from .packages.index import Release
from .packages.resolve import Request
from .recipe import Override, Probe, Recipe
from .recipe.schema import Choice
from .recipe.spelling import bare, is_exact
from .values import digest, value

MOST_CELLS = 2000
Releases = Callable[[str], Mapping[Version, Release]]


@value
class Trial:
    """One thing to run in a cell: its probe or a control, with every override applied."""

    probe: Probe
    args: tuple[str, ...] = ()
    launcher: str
    launcher_args: tuple[str, ...] = ()
    env: dict[str, str | None] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    timeout: float
    startup_timeout: float

    @property
    def ranks(self) -> int:
        return int(self.launcher.partition(":")[2] or 1)


def newest(releases: Mapping[Version, Release]) -> Version:
    standing = [version for version, release in releases.items() if not release.yanked] or list(releases)
    return max([version for version in standing if not version.is_prerelease] or standing)


def _picked(versions: list[Version], pick: str) -> list[Version]:
    if pick in ("minors", "majors"):
        return list(
            {(version.major, version.minor if pick == "minors" else 0): version for version in versions}.values()
        )
    if pick == "all" or int(pick) >= len(versions):
        return versions
    last, steps = len(versions) - 1, int(pick) - 1
    return [versions[round(step * last / steps)] for step in range(steps + 1)] if steps else versions[-1:]


def choose_versions(choice: Choice, releases: Mapping[Version, Release]) -> list[str]:
    """In PEP 440 order, spelled as the index does."""
    chosen: set[Version] = set()
    for wanted in choice.range:
        if wanted == "latest":
            chosen.add(newest(releases))
        elif is_exact(wanted):
            chosen.add(Version(wanted))
        else:
            specifier = SpecifierSet("" if wanted == "*" else wanted)
            chosen.update(specifier.filter(releases, prereleases=bool(specifier.prereleases)))
    ordered = _picked(sorted(chosen), choice.pick)
    return [releases[version].version if version in releases else str(version) for version in ordered]


def matrix(recipe: Recipe, releases: Releases, arch: str) -> list[Cell]:
    spec, chosen = recipe.spec, {}
    for name, choice in spec.matrix.items():
        known = releases(bare(name))
        if not known:
            raise recipe.error(("matrix", name), f'the package index has no package "{bare(name)}"')
        chosen[bare(name)] = choose_versions(choice, known)
        if not chosen[bare(name)]:
            wanted = ", ".join(choice.range)
            raise recipe.error(("matrix", name), f"no release of {name} is in {wanted}; the newest is {newest(known)}")
    varied = {name: values for name, values in spec.env.items() if isinstance(values, tuple)}
    axes = [*chosen.values(), spec.python, spec.variant, spec.launcher, *varied.values(), spec.as_of]
    if (cells := math.prod(map(len, axes))) > MOST_CELLS:
        raise recipe.error(
            ("matrix",), f"this makes {cells} cells, and the limit is {MOST_CELLS}; narrow it, or use pick"
        )
    return [
        Cell(
            versions=dict(zip(chosen, versions, strict=True)),
            python=python,
            launcher=launcher,
            variant=variant,
            env=dict(zip(varied, values, strict=True)),
            as_of=as_of,
            arch=arch,
        )
        for versions, python, variant, launcher, values, as_of in product(
            product(*chosen.values()), spec.python, spec.variant, spec.launcher, product(*varied.values()), spec.as_of
        )
    ]


def belongs(recipe: Recipe, cell: Cell) -> bool:
    """Whether the recipe, as it is now, can still run a cell from the record."""
    spec = recipe.spec
    packages = set(map(bare, spec.matrix))
    return (
        cell.subject == recipe.subject
        and (packages == set(cell.versions) or (cell.held is not None and packages <= set(cell.versions)))
        and set(cell.env) == {name for name, values in spec.env.items() if isinstance(values, tuple)}
        and cell.workaround in (None, *spec.workarounds)
    )


def trial(recipe: Recipe, cell: Cell, control: Override | None = None) -> Trial:
    spec = recipe.spec
    probe, args, launcher, launcher_args = spec.probe, spec.args, cell.launcher, spec.launcher_args
    pins: dict[str, str] = {}
    env = {name: text for name, text in spec.env.items() if not isinstance(text, tuple)} | cell.env
    for override in filter(None, (spec.workarounds.get(cell.workaround or ""), control)):
        # A control keeps a workaround's setting, but never its probe.
        probe = recipe.probe_of(override)
        args = args if override.args is None else override.args
        launcher = override.launcher or launcher
        launcher_args = launcher_args if override.launcher_args is None else override.launcher_args
        env |= override.env
        pins |= override.pins
    return Trial(
        probe=probe,
        args=args,
        launcher=launcher,
        launcher_args=() if launcher == "python" else launcher_args,
        env=env,
        pins=pins,
        timeout=spec.timeout,
        startup_timeout=spec.startup_timeout,
    )


def controls(recipe: Recipe, cell: Cell) -> list[tuple[str, Trial]]:
    workaround = recipe.spec.workarounds.get(cell.workaround or "")
    if workaround and workaround.model_fields_set == {"probe"}:
        # They would be the very runs that passed in the parent cell.
        return []
    named = []
    for control in recipe.spec.controls:
        words = [
            (control.probe.name or control.probe.file) if control.probe else None,
            control.launcher,
            *(control.args or ()),
        ]
        changes = (control.env | control.pins).items()
        words += [f"{name} unset" if text is None else f"{name}={text}" for name, text in changes]
        named.append((" ".join(filter(None, words)) or "without arguments", trial(recipe, cell, control)))
    return named


def _requirement(name: str, wanted: str) -> str:
    return name + ("" if wanted in ("*", "latest") else "==" + wanted if is_exact(wanted) else wanted)


def request(recipe: Recipe, cell: Cell, what: Trial, releases: Releases) -> Request:
    spelled = {bare(name): name for name in recipe.spec.matrix}
    wanted = {name: (spelled.get(name, name), version) for name, version in cell.versions.items()}
    wanted = wanted | {bare(name): (name, pin) for name, pin in recipe.spec.pins.items() if bare(name) not in wanted}
    for name, pin in what.pins.items():
        wanted[bare(name)] = (name if "[" in name else wanted.get(bare(name), (name,))[0], pin)
    tools = {"torchrun": "torch", "accelerate": "accelerate", "test": "pytest"}
    for tool in filter(None, (tools.get(what.launcher.partition(":")[0]), tools.get(what.probe.kind))):
        wanted.setdefault(tool, (tool, "*"))
    lines = [
        _requirement(name, str(newest(known)) if pin == "latest" and (known := releases(bare(name))) else pin)
        for name, pin in wanted.values()
    ]
    return Request(
        requirements=(lines[0], *sorted(lines[1:])),
        python=cell.python,
        arch=cell.arch,
        variant=cell.variant,
        as_of=cell.as_of,
        held=cell.held or {},
    )


def sandbox(recipe: Recipe, cell: Cell, what: Trial) -> Sandbox:
    """The defaults are enough for torch with that many ranks. Two runs on a core each beat one run on two."""
    limits, ranks = recipe.spec.limits, what.ranks
    return Sandbox(
        memory=limits.memory or (1 + ranks * (4 if cell.variant == "cuda" else 1)) << 30,
        cpus=limits.cpus or math.ceil(ranks / 2),
        pids=limits.pids or 256 + 256 * ranks,
        tmp=limits.tmp or 512 << 20,
        shm=limits.shm or 1 << 30,
    )


def fingerprint(recipe: Recipe, cell: Cell) -> str:
    """Everything in the recipe that can change this cell's outcome. The lock's id covers the rest."""
    spec = recipe.spec
    # Defaults are left out, so that a key added to the schema later does not make stored cells stale.
    parts = spec.model_dump(include={"symptom", "controls", "limits", "pins", "startup_timeout"}, exclude_defaults=True)
    what = trial(recipe, cell)
    run = str(what.probe), what.args, what.launcher, what.launcher_args, what.env, what.pins, float(what.timeout)
    return digest(parts, run, sorted(spec.matrix), recipe.files_digest)[:16]
