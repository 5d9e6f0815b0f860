"""Find a recipe, and load it with its files. Every error becomes one message with the file, the line and the cause."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from harness.base.errors import InputError, RecipeError
from harness.base.host.disk import BACKUP_SUFFIX
from harness.base.host.settings import data_folder
from harness.base.model.cell import UNRELEASED
from harness.base.model.trial import Probe
from harness.base.model.values import digest
from harness.inside.events import MAX_STATEMENT_LENGTH

from . import probe_check
from .document import MAX_RECIPE_BYTES, Document, Location, ParseError, decode_bytes
from .files import FileCollector
from .frames import FRAMES
from .normalise import without_extras
from .override import Override
from .schema import Choice, Prepare, Spec, with_server_packages
from .validation_errors import explain_validation_error

SITE_FOLDER = "_site"
_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Recipe:
    """A validated recipe, with the content of every file that it needs. `load_recipe` and `parse_recipe` make one."""

    name: str
    path: Path
    spec: Spec
    """Its keys."""
    files: dict[str, bytes]
    """The probes and other files, by their names relative to the recipe."""
    document: Document
    text: bytes = b""
    original: bytes | None = None
    """The probe as it was before `repro shrink --save` replaced it."""

    @cached_property
    def subject(self) -> str:
        return without_extras(self._subject_with_extras)

    @property
    def _subject_with_extras(self) -> str:
        return next(iter(self.spec.matrix))

    @cached_property
    def files_digest(self) -> str:
        return digest({name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()})

    @property
    def system_packages(self) -> tuple[str, ...]:
        return with_server_packages(self.spec.system, self.spec.services)

    @cached_property
    def uncalled_parts(self) -> dict[str, set[probe_check.UncalledPart]]:
        """For each probe that is a script, what it defines and never calls."""
        scripts = {probe.file for probe in self.probes.values() if probe.kind == "script"}
        uncalled = {}
        for name in scripts:
            module = probe_check.parse(name, self.files[name], self.spec.python)
            if module:
                uncalled[name] = probe_check.uncalled_parts(module)
        return uncalled

    def error(self, location: Location, message: str) -> InputError:
        """Make an error that points at the line of a key."""
        return RecipeError(self.path, self.document.line(location), message)

    def without_releases(self) -> "Recipe":
        """Return a copy that asks for no release of the subject, to run sources that may never have been published."""
        matrix = self.spec.matrix | {self._subject_with_extras: Choice(range=(UNRELEASED,))}
        return replace(self, spec=self.spec.model_copy(update={"matrix": matrix}))

    def probe_of(self, override: Override | Prepare | None) -> Probe:
        """Return the probe that a control, a workaround or `prepare` runs, with its file filled in."""
        if not override or not override.probe:
            return self.spec.probe
        if override.probe.file:
            return override.probe
        return replace(override.probe, file=self.spec.probe.file)

    @property
    def probes(self) -> dict[Location, Probe]:
        """Every probe that the recipe runs, by where it names it."""
        spec = self.spec
        probes: dict[Location, Probe] = {("probe",): spec.probe}
        if spec.prepare:
            probes["prepare", "probe"] = self.probe_of(spec.prepare)
        if spec.baseline_override:
            probes["symptom", "than"] = self.probe_of(spec.baseline_override)
        for index, control in enumerate(spec.controls):
            probes["controls", index] = self.probe_of(control)
        for name, workaround in spec.workarounds.items():
            probes["workarounds", name, "probe"] = self.probe_of(workaround)
        return probes


def recipes_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES and path.is_file())


def find_recipe(name: str | Path) -> Path:
    """Find a recipe by its path or its name. A name is looked up in ./recipes, then among the shipped recipes."""
    as_path = Path(name)
    looks_like_path = as_path.suffix.lower() in _SUFFIXES or str(name) != as_path.name
    known_recipes = recipes_in(Path("recipes")) + recipes_in(data_folder("recipes"))
    with_suffix = [Path(f"{as_path}{suffix}") for suffix in _SUFFIXES]
    with_that_name = [path for path in known_recipes if str(name) in (path.stem, path.name)]

    search_order = [*with_that_name, *with_suffix]
    if looks_like_path:
        search_order = [as_path, *with_suffix, *with_that_name]
    for path in search_order:
        if path.is_file():
            return path

    if looks_like_path:
        raise InputError(f"{name}: no such recipe file")
    known_names = sorted({path.stem for path in known_recipes})
    similar = difflib.get_close_matches(str(name), known_names, n=1)
    hint = f'Did you mean "{similar[0]}"?' if similar else f"Available recipes: {', '.join(known_names)}."
    raise InputError(f'no recipe named "{name}" in ./recipes or among those that ship with the harness. {hint}')


def _read_keys(data: bytes, path: Path) -> tuple[Document, Spec]:
    try:
        document = Document(data)
        try:
            return document, Spec.model_validate(document.content)
        except ValidationError as error:
            raise explain_validation_error(error, document) from None
    except ParseError as error:
        raise RecipeError(path, error.line, str(error)) from None


def _check_keys_go_together(recipe: Recipe) -> None:
    spec = recipe.spec
    pinned_in_matrix = set(map(without_extras, spec.matrix)) & set(map(without_extras, spec.pins))
    if pinned_in_matrix:
        raise recipe.error(("pins",), f'"{min(pinned_in_matrix)}" is in both matrix and pins')

    if spec.comparison_symptom and len(spec.symptom) > 1:
        raise recipe.error(("symptom",), f"{spec.comparison_symptom.comparison} cannot be one of several symptoms")
    measures_time_or_memory = spec.comparison_symptom and not spec.comparison_symptom.differs
    if spec.imports and not measures_time_or_memory:
        raise recipe.error(("imports",), "`imports` needs the symptom slower or more_memory")

    if spec.session and spec.probe.kind != "script":
        raise recipe.error(("session",), "`session` needs a probe that is a Python script")
    if spec.may_fail and not spec.session:
        raise recipe.error(("may_fail",), "`may_fail` needs `session: true`")

    if isinstance(spec.files, dict):
        folders = {str(folder) for name in spec.files for folder in PurePosixPath(name).parents}
        clashes = folders.intersection(spec.files)
        if clashes:
            raise recipe.error(("files",), f"{min(clashes)} is both a file and a folder")

    ports = [service.effective_port for service in spec.services]
    if len(set(ports)) < len(ports):
        raise recipe.error(("services",), "two services have the same port")

    if spec.launcher_args and spec.launcher == ("python",):
        message = "launcher_args are for a launcher such as torchrun, but the launcher is python"
        raise recipe.error(("launcher_args",), message)


def _check_comparison_stands_alone(recipe: Recipe) -> None:
    spec = recipe.spec
    if spec.comparison_symptom and (spec.expected or spec.unchecked):
        raise recipe.error(("symptom",), f"{spec.comparison_symptom.comparison} does not go with expected or unchecked")


def _named_statements(spec: Spec) -> dict[Location, str]:
    """Return each `statement` of a symptom or an expected result, by where the recipe has it."""
    statements: dict[Location, str] = {}
    for index, symptom in enumerate(spec.symptom):
        if symptom.statement:
            statements["symptom", index] = symptom.statement
    for index, expected in enumerate(spec.expected):
        if expected.statement:
            statements["expected", index] = expected.statement
    return statements


def _check_statements(recipe: Recipe) -> None:
    """Raise InputError unless each `statement` names exactly one statement of the session."""
    spec = recipe.spec
    statements = _named_statements(spec)
    if not statements:
        return
    if not spec.session:
        first_location = next(iter(statements))
        raise recipe.error(first_location, "`statement` needs `session: true`")

    file = spec.probe.file
    first_lines = probe_check.first_lines(file, recipe.files[file], spec.python)
    counts = Counter(line[:MAX_STATEMENT_LENGTH] for line in first_lines)
    for location, line in statements.items():
        if counts[line] == 0:
            raise recipe.error(location, f'no statement of {file} begins with the line "{line}"')
        if counts[line] > 1:
            message = (
                f'several statements of {file} begin with "{line}"; '
                "add a comment to the line that you mean, both there and in `statement`"
            )
            raise recipe.error(location, message)


@contextmanager
def _errors_at(recipe: Recipe, location: Location) -> Iterator[None]:
    """Report a ValueError as an error at this place in the recipe."""
    try:
        yield
    except ValueError as error:
        raise recipe.error(location, str(error)) from None


def _add_probe(reader: FileCollector, probe: Probe, spec: Spec) -> None:
    if probe.file not in reader.content:
        reader.add(probe.file)
    if probe.file not in reader.content:
        raise ValueError(f"{probe.file} is a folder")
    probe_check.check(probe, reader.content[probe.file], spec.python, is_session=spec.session)
    if probe.kind == "test":
        reader.add_pytest_settings(probe.file)


def _apply_frame(recipe: Recipe, frame: str) -> None:
    """Add the frame to each of the recipe's scripts, so that runs, notes and exports all get plain files."""
    for probe in set(recipe.probes.values()):
        if probe.kind != "script":
            raise ValueError(f"`frame` needs each probe to be a Python script, and {probe} is not one")
        try:
            script = decode_bytes(recipe.files[probe.file]).replace("\r\n", "\n")
            framed_script, frame_files = FRAMES[frame](script)
        except (ParseError, SyntaxError) as error:
            raise ValueError(f"{probe.file} cannot be given a frame: {error}") from None
        for name, text in frame_files.items():
            recipe.files[name] = text.encode()
        recipe.files[probe.file] = framed_script.encode()


def _read_files(recipe: Recipe, reader: FileCollector) -> None:
    """Fill `recipe.files`, which is the reader's `content`, and check each probe."""
    spec = recipe.spec
    for location, probe in recipe.probes.items():
        with _errors_at(recipe, location):
            _add_probe(reader, probe, spec)
    if spec.frame:
        with _errors_at(recipe, ("frame",)):
            _apply_frame(recipe, spec.frame)
    for index, name in enumerate(spec.files):
        if name not in reader.content:
            with _errors_at(recipe, ("files", index)):
                reader.add(name)
    for index, declared in enumerate(spec.inputs):
        if declared.config_file and declared.config_file not in reader.content:
            with _errors_at(recipe, ("inputs", index)):
                reader.add(declared.config_file)


def _read_original_probe(folder: Path, probe_file: str) -> bytes | None:
    name = probe_file + BACKUP_SUFFIX
    reader = FileCollector(folder)
    with suppress(ValueError):
        reader.add(name)
    return reader.content.get(name)


def parse_recipe(data: bytes, path: Path, files: dict[str, bytes] | None = None) -> Recipe:
    """Make a recipe from its text. Files that are not in `files` are read from the folder of `path`."""
    document, spec = _read_keys(data, path)
    name = path.stem
    if name in (SITE_FOLDER, "README.md") or name.startswith("."):
        raise InputError(f"{path}: a recipe's results cannot be stored under that name; rename the file")

    reader = FileCollector(path.parent)
    reader.content.update(files or {})
    if isinstance(spec.files, dict):
        for file_name, text in spec.files.items():
            reader.content[file_name] = text.encode()
    recipe = Recipe(
        name=name,
        path=path,
        spec=spec,
        files=reader.content,
        document=document,
        text=data,
        original=_read_original_probe(path.parent, spec.probe.file),
    )
    _check_keys_go_together(recipe)
    _read_files(recipe, reader)
    _check_comparison_stands_alone(recipe)
    _check_statements(recipe)
    return recipe


def load_recipe(name: str | Path) -> Recipe:
    """Load a recipe by its path or its name."""
    try:
        path = find_recipe(name)
        with path.open("rb") as file:
            # One byte over the limit is enough for the file to be refused.
            data = file.read(MAX_RECIPE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    return parse_recipe(data, path)


def _uses_file(recipe_path: Path, file: Path) -> bool:
    text = recipe_path.read_bytes()
    mentions_file = file.name.encode() in text
    # A recipe that does not mention the file may still list its whole folder under `files`.
    if not mentions_file and b"files" not in text.lower():
        return False
    try:
        recipe = load_recipe(recipe_path)
    except InputError:
        # An unfinished recipe does not load, but may still need the file.
        return mentions_file
    return any((recipe_path.parent / name).resolve() == file for name in recipe.files)


def is_used_by_another_recipe(recipe: Path, file: str) -> bool:
    """Say whether another recipe also uses this recipe's file.

    This searches ./recipes, the recipe's folder, the file's folder, and the folder above that.
    """
    file_path = (recipe.parent / file).resolve()
    folders = {Path("recipes").resolve(), recipe.parent.resolve(), file_path.parent, file_path.parent.parent}
    for folder in folders:
        for other_recipe in recipes_in(folder):
            if other_recipe.samefile(recipe):
                continue
            with suppress(OSError):
                if _uses_file(other_recipe, file_path):
                    return True
    return False
