"""Find a recipe, and load it with its files. Every fault becomes one message with the file, the line and the cause."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from harness.base.errors import InputError, RecipeError
from harness.base.host.disk import ORIGINAL
from harness.base.host.settings import shipped
from harness.base.model.cell import UNRELEASED
from harness.base.model.trial import Probe
from harness.base.model.values import digest
from harness.inside.events import LONGEST_STATEMENT

from . import probe_check
from .document import MOST_BYTES, Document, Fault, Location, decode
from .files import Files
from .frames import FRAMES
from .normalise import bare
from .schema import Choice, Input, Limits, Override, Prepare, Service, Spec, with_servers
from .symptom import Expected, Symptom

SITE_FOLDER = "_site"
_SUFFIXES = (".yaml", ".yml")
_KEYS_UNDER: dict[str, type[BaseModel]] = {
    "symptom": Symptom,
    "expected": Expected,
    "controls": Override,
    "workarounds": Override,
    "limits": Limits,
    "matrix": Choice,
    "services": Service,
    "inputs": Input,
    "prepare": Prepare,
}
# Parts of an error's location that pydantic adds: a key's mark, and the tags of unions.
_NOT_TYPED = ("[key]", "text", "error", "list", "texts")
_EXPECTED = {
    "dict_type": "expected a mapping of names to values",
    "model_type": "expected a mapping of keys to values",
    "float_parsing": "expected a plain number",
    "int_parsing": "expected a whole number",
    "too_short": "it is empty",
    "string_too_short": "it is empty",
}


@dataclass(frozen=True)
class Recipe:
    name: str
    path: Path
    spec: Spec
    files: dict[str, bytes]
    document: Document
    text: bytes = b""
    original: bytes | None = None
    """The probe that `repro shrink --save` has set aside."""

    @cached_property
    def subject(self) -> str:
        return bare(next(iter(self.spec.matrix)))

    @cached_property
    def file_digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}

    @cached_property
    def files_digest(self) -> str:
        return digest(self.file_digests)

    @property
    def system_packages(self) -> tuple[str, ...]:
        return with_servers(self.spec.system, self.spec.services)

    @cached_property
    def idle_parts(self) -> dict[str, set[probe_check.Idle]]:
        """For each script probe, what it defines and never calls."""
        names = {probe.file for _, probe in _probes(self) if probe.kind == "script"}
        modules = {name: probe_check.parse(name, self.files[name], self.spec.python) for name in names}
        return {name: probe_check.idle_parts(module) for name, module in modules.items() if module}

    def error(self, location: Location, message: str) -> InputError:
        return RecipeError(self.path, self.document.line(location), message)

    def without_releases(self) -> "Recipe":
        """Return a copy with no release, for sources whose project the index may not have."""
        matrix = self.spec.matrix | {next(iter(self.spec.matrix)): Choice(range=(UNRELEASED,))}
        return replace(self, spec=self.spec.model_copy(update={"matrix": matrix}))

    def probe_of(self, override: Override | Prepare | None) -> Probe:
        probe = (override and override.probe) or self.spec.probe
        return probe if probe.file else replace(probe, file=self.spec.probe.file)


def recipes_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES and path.is_file())


def find_recipe(name: str | Path) -> Path:
    """Find a recipe: a path as it is; a name from ./recipes, then from the recipes that ship with the package."""
    given = Path(name)
    is_path = given.suffix.lower() in _SUFFIXES or str(name) != given.name
    known = recipes_in(Path("recipes")) + recipes_in(shipped("recipes"))
    beside = [Path(f"{given}{suffix}") for suffix in _SUFFIXES]
    named = [path for path in known if str(name) in (path.stem, path.name)]
    for path in [given, *beside, *named] if is_path else [*named, *beside]:
        if path.is_file():
            return path
    if is_path:
        raise InputError(f"{name}: no such recipe file")
    names = sorted({path.stem for path in known})
    close = difflib.get_close_matches(str(name), names, 1)
    hint = f'Did you mean "{close[0]}"?' if close else f"There are: {', '.join(names)}."
    raise InputError(f'no recipe named "{name}" in ./recipes or among those that ship with the harness. {hint}')


def _explain(error: ValidationError, document: Document) -> Fault:
    # A misspelt key also makes a required one missing; the misspelling is the cause.
    # Likewise, a list whose only item is wrong also counts as empty.
    first = min(error.errors(), key=lambda one: (one["type"] in ("missing", "too_short"), document.line(one["loc"])))
    location = tuple(part for part in first["loc"] if part not in _NOT_TYPED)
    line, key = document.line(location), str(location[-1]) if location else ""
    if first["type"] == "missing":
        return Fault(line, f'the key "{key}" is missing')
    if first["type"] == "extra_forbidden":
        known = (_KEYS_UNDER[str(location[0])] if len(location) > 1 else Spec).model_fields
        keys = [field.alias or name for name, field in known.items()]
        close = difflib.get_close_matches(key.strip().lower(), keys, 1)
        hint = f'Did you mean "{close[0]}"?' if close else f"The keys here are {', '.join(keys)}."
        return Fault(line, f'unknown key "{key}". {hint}')
    message = _EXPECTED.get(
        first["type"], first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    )
    names = [part for part in location if isinstance(part, str) and part != "range"]
    return Fault(line, f"{'.'.join(names)}: {message}")


def _probes(recipe: Recipe) -> Iterator[tuple[Location, Probe]]:
    yield ("probe",), recipe.spec.probe
    if recipe.spec.prepare:
        yield ("prepare", "probe"), recipe.probe_of(recipe.spec.prepare)
    for index, control in enumerate(recipe.spec.controls):
        yield ("controls", index), recipe.probe_of(control)
    for name, workaround in recipe.spec.workarounds.items():
        yield ("workarounds", name, "probe"), recipe.probe_of(workaround)


def _check_packages(recipe: Recipe) -> None:
    spec = recipe.spec
    if both := set(map(bare, spec.matrix)) & set(map(bare, spec.pins)):
        raise recipe.error(("pins",), f'"{min(both)}" is in both matrix and pins')
    if spec.compares and len(spec.symptom) > 1:
        raise recipe.error(("symptom",), f"{spec.compares.comparison} cannot be one of several symptoms")
    if spec.imports and not (spec.compares and not spec.compares.differs):
        raise recipe.error(("imports",), "imports goes with slower or more_memory")
    if spec.session and spec.probe.kind != "script":
        raise recipe.error(("session",), "session goes with a probe that is a Python script")
    if spec.may_fail and not spec.session:
        raise recipe.error(("may_fail",), "may_fail goes with session: true")
    folders = {str(folder) for name in spec.files for folder in PurePosixPath(name).parents}
    if isinstance(spec.files, dict) and (both := folders.intersection(spec.files)):
        raise recipe.error(("files",), f"{min(both)} is both a file and a folder")
    ports = [service.listens_on for service in spec.services]
    if len(set(ports)) < len(ports):
        raise recipe.error(("services",), "two services have the same port")
    if spec.launcher_args and spec.launcher == ("python",):
        raise recipe.error(
            ("launcher_args",), "launcher_args are for torchrun or accelerate, and the launcher is python"
        )


def _check_statements(recipe: Recipe) -> None:
    """Raise InputError unless each statement that the recipe names is one statement of its session."""
    spec = recipe.spec
    if spec.compares and (spec.expected or spec.unchecked):
        raise recipe.error(("symptom",), f"{spec.compares.comparison} does not go with expected or unchecked")
    places = [("symptom", index) for index in range(len(spec.symptom))]
    places += [("expected", index) for index in range(len(spec.expected))]
    named = {place: part.statement for place, part in zip(places, spec.judged, strict=True) if part.statement}
    if named and not spec.session:
        raise recipe.error(next(iter(named)), "statement goes with session: true")
    file = spec.probe.file
    lines = probe_check.first_lines(file, recipe.files[file], spec.python) if named else []
    counts = Counter(line[:LONGEST_STATEMENT] for line in lines)
    for place, line in named.items():
        if not counts[line]:
            raise recipe.error(place, f'no statement of {file} begins with the line "{line}"')
        if counts[line] > 1:
            raise recipe.error(place, f'several statements of {file} begin with "{line}"; tell them apart by a comment')


def _put_frame(recipe: Recipe) -> None:
    """Put the frame around each of the recipe's scripts, so that runs, notes and exports all get plain files."""
    for probe in {probe for _, probe in _probes(recipe)}:
        if probe.kind != "script":
            raise ValueError(f"a frame goes around a Python script, and {probe} is none")
        try:
            script, more = FRAMES[str(recipe.spec.frame)](decode(recipe.files[probe.file]).replace("\r\n", "\n"))
        except (Fault, SyntaxError) as error:
            raise ValueError(f"{probe.file} cannot be given a frame: {error}") from None
        recipe.files.update({name: text.encode() for name, text in {**more, probe.file: script}.items()})


def _original(folder: Path, probe: str) -> bytes | None:
    reader = Files(folder)
    with suppress(ValueError):
        reader.add(probe + ORIGINAL)
    return reader.content.get(probe + ORIGINAL)


def parse_recipe(data: bytes, path: Path, files: dict[str, bytes] | None = None) -> Recipe:
    """Make a recipe from its text. Its files are read from beside `path`, unless they are given."""
    try:
        document = Document(data)
        try:
            spec = Spec.model_validate(document.content)
        except ValidationError as error:
            raise _explain(error, document) from None
    except Fault as fault:
        raise RecipeError(path, fault.line, str(fault)) from None
    if path.stem in (SITE_FOLDER, "README.md") or path.stem.startswith("."):
        raise InputError(f"{path}: that name cannot be a folder of the results; rename the file")
    reader = Files(path.parent)
    reader.content.update(files or {})
    if isinstance(spec.files, dict):
        reader.content.update({name: text.encode() for name, text in spec.files.items()})
    recipe = Recipe(path.stem, path, spec, reader.content, document, data, _original(path.parent, spec.probe.file))
    _check_packages(recipe)
    location: Location = ()
    try:
        for location, probe in _probes(recipe):  # noqa: B007
            if probe.file not in reader.content:
                reader.add(probe.file)
            if probe.file not in reader.content:
                raise ValueError(f"{probe.file} is a folder")
            probe_check.check(probe, reader.content[probe.file], spec.python, is_session=spec.session)
            if probe.kind == "test":
                reader.add_pytest_settings(probe.file)
        if spec.frame:
            location = ("frame",)
            _put_frame(recipe)
        for index, name in enumerate(spec.files):
            location = ("files", index)
            if name not in reader.content:
                reader.add(name)
    except ValueError as error:
        raise recipe.error(location, str(error)) from None
    _check_statements(recipe)
    return recipe


def is_shared(recipe: Path, file: str) -> bool:
    """Say whether another recipe uses this one's file too: one beside it, in ./recipes, or in a folder above."""
    own = (recipe.parent / file).resolve()
    folders = {Path("recipes").resolve(), recipe.parent.resolve(), own.parent, own.parent.parent}
    for path in (path for folder in folders for path in recipes_in(folder) if not path.samefile(recipe)):
        with suppress(OSError):
            text = path.read_bytes()
            try:
                # One that does not name the file may still bring its whole folder.
                may_use = own.name.encode() in text or b"files" in text.lower()
                if may_use and own in ((path.parent / name).resolve() for name in load_recipe(path).files):
                    return True
            except InputError:
                # A recipe that is being written does not load, and may need the file all the same.
                if own.name.encode() in text:
                    return True
    return False


def load_recipe(name: str | Path) -> Recipe:
    try:
        path = find_recipe(name)
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    return parse_recipe(data, path)
