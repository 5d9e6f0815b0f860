"""The keys of a recipe. The same classes validate a recipe and give its JSON Schema.

After changing a key or a docstring, run `repro schema > recipes/recipe.schema.json`.
"""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, WithJsonSchema, model_validator

from harness.base.model.trial import Probe

from . import normalise
from .fields import (
    AXIS,
    SCALAR_SCHEMA,
    AsOf,
    ClassName,
    ExactVersion,
    ExitStatus,
    FileName,
    LauncherName,
    Model,
    Package,
    Pins,
    ProbeOrFunction,
    Python,
    Seconds,
    ShortText,
    Size,
    SystemPackage,
    Text,
    TextList,
    Variable,
    Variant,
    Versions,
    as_list,
    check_distinct_packages,
    from_text,
    lowercase,
    one_or_many,
)
from .override import Override
from .services import SERVERS
from .symptom import Expected, Symptom

MAX_RUNS = 1000
SAME_LAUNCHER = "same"


class Choice(Model):
    """Which releases of a package the matrix has, such as {range: ">=1.2", pick: minors}."""

    range: Annotated[tuple[Versions, ...], Field(min_length=1), one_or_many(Versions)] = ("*",)
    """Versions, PEP 440 ranges or `latest`."""
    pick: Annotated[str, BeforeValidator(lowercase), SCALAR_SCHEMA] = "all"
    """Which releases of the range: all, minors, majors, or a number of them spread evenly."""

    @model_validator(mode="after")
    def _check_pick(self) -> Self:
        if not re.fullmatch(r"all|minors|majors|[1-9][0-9]{0,5}", self.pick):
            raise ValueError(f'pick must be all, minors, majors or a number, not "{self.pick}"')
        return self


class Limits(Model):
    """The resources of each run. `tmp` and `shm` are the sizes of /tmp and /dev/shm."""

    memory: Annotated[Size, Field(ge=32 << 20)] | None = None
    cpus: Annotated[float, Field(ge=0.05, le=1024)] | None = None
    pids: Annotated[int, Field(ge=8, le=1 << 20)] | None = None
    tmp: Size | None = None
    shm: Size | None = None


Port = Annotated[int, Field(ge=1024, le=65535)]


class Service(Model):
    """A server that each run starts beside the probe: redis, postgres, or a command with its port."""

    name: Annotated[str, from_text(normalise.service)] | None = None
    """redis or postgres."""
    command: TextList = ()
    """The command of any other server, as a list of arguments. It is ready when its port accepts a connection."""
    port: Port | None = None
    user: ShortText | None = None
    password: ShortText | None = None
    database: ShortText | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, item: Any) -> Any:
        """Read `redis` and `{redis: {port: 7000}}` as well as `{name: redis, port: 7000}`."""
        if isinstance(item, str):
            return {"name": item}
        if not isinstance(item, dict):
            return item
        names = [key for key in item if key not in cls.model_fields and key.lower() in normalise.SERVICE_NAMES]
        if not names:
            return item
        name = names[0]
        nested_keys = item[name] or {}
        if not isinstance(nested_keys, dict):
            return item
        other_keys = {key: content for key, content in item.items() if key != name}
        return other_keys | nested_keys | {"name": name}

    @model_validator(mode="after")
    def _check_is_one_server(self) -> Self:
        has_name_or_command = bool(self.name) != bool(self.command)
        if not has_name_or_command or (self.command and not self.port):
            raise ValueError("a service must be redis, postgres, or {command: [...], port: N}")
        has_login = self.user or self.password or self.database
        if self.command and has_login:
            raise ValueError("user, password and database are for redis and postgres")
        return self

    @property
    def effective_port(self) -> int:
        return self.port or SERVERS[str(self.name)].PORT


class Input(Model):
    """A model, data set or file that the probe downloads."""

    hub: Annotated[str, from_text(normalise.hub_name)] | None = None
    """A model on the Hugging Face Hub, or datasets/NAME."""
    revision: Annotated[str, from_text(normalise.revision), SCALAR_SCHEMA] | None = None
    url: Annotated[str, from_text(normalise.url)] | None = None
    """A file, by exactly the address that the probe asks for."""
    tiny: bool = False
    """Whether to serve a small model of the same architecture, with random weights, under this name."""
    like: ShortText | None = None
    """With `tiny`: an open model, or a config.json beside the recipe, that the stand-in is made from instead."""

    @property
    def config_file(self) -> str | None:
        """The recipe's file that `like` names, if it names one."""
        if self.like and self.like.endswith(".json"):
            return normalise.path(self.like)
        return None

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, item: Any) -> Any:
        if not isinstance(item, str):
            return item
        if "://" in item:
            return {"url": item}
        return {"hub": item}

    @model_validator(mode="after")
    def _check_is_one_input(self) -> Self:
        has_hub_or_url = bool(self.hub) != bool(self.url)
        if not has_hub_or_url or (self.url and self.revision):
            raise ValueError("an input must be {hub: NAME}, with an optional revision, or {url: ADDRESS}")
        if self.tiny and (not self.hub or self.hub.startswith("datasets/")):
            raise ValueError("`tiny` is for a model on the Hub")
        if self.like and not self.tiny:
            raise ValueError("`like` goes with `tiny: true`")
        if self.like and not self.config_file:
            normalise.hub_name(self.like)
        return self


def _parse_launcher_of_prepare(text: str) -> str:
    if text.strip().lower() == SAME_LAUNCHER:
        return SAME_LAUNCHER
    return normalise.launcher(text)


class Prepare(Model):
    """A step that writes files for the probe to read, possibly with other releases installed."""

    probe: ProbeOrFunction
    """What writes the files: another probe, or the name of a function in the same file."""
    with_: Annotated[
        dict[Package, Annotated[tuple[ExactVersion, ...], *AXIS, one_or_many(ExactVersion)]],
        BeforeValidator(check_distinct_packages),
    ] = Field({}, alias="with")
    """The releases that it runs with, in place of the cell's. A list is an axis."""
    args: TextList = ()
    launcher: Annotated[str, from_text(_parse_launcher_of_prepare)] = "python"
    """What starts it: a launcher, or `same` for that of the cell, with the recipe's `launcher_args`."""


def _shorthand_for(key: str, accepted_type: Any) -> BeforeValidator:
    """Make a validator that reads any value other than a mapping as `{key: value}`."""

    def expand(item: Any) -> Any:
        if isinstance(item, dict):
            return item
        return {key: item}

    return BeforeValidator(expand, json_schema_input_type=accepted_type)


def _files_tag(item: Any) -> str:
    if isinstance(item, dict):
        return "texts"
    return "list"


def _read_env_value(item: Any) -> Any:
    """Return a variable's single value, or a tuple of its distinct values."""
    if not isinstance(item, list | dict):
        return item
    is_flat_list = isinstance(item, list) and not any(isinstance(element, list | dict) for element in item)
    if not is_flat_list or not item:
        raise ValueError("expected a value, or a list of values")
    return tuple(dict.fromkeys(item))


OverrideOrProbe = Annotated[Override, _shorthand_for("probe", Override | str)]
Releases = Annotated[Choice, _shorthand_for("range", Choice | Versions | list[Versions])]
FileList = Annotated[
    Annotated[tuple[FileName, ...], one_or_many(FileName), Tag("list")] | Annotated[dict[FileName, Text], Tag("texts")],
    Discriminator(_files_tag),
]
# None means that the variable is unset.
_EnvValue = Text | None


def with_server_packages(system: tuple[str, ...], services: tuple[Service, ...]) -> tuple[str, ...]:
    """Return these system packages together with the packages of the services' servers."""
    server_packages = [SERVERS[service.name].PACKAGE for service in services if service.name]
    return tuple(sorted({*system, *server_packages}))


class Spec(Model):
    """A recipe for repro-harness."""

    model_config = ConfigDict(title="Recipe")

    title: Text | None = None
    """The bug in one line."""
    source: Text | None = None
    """Where it was reported."""
    written_by: Text | None = None
    """The model that wrote the probe, if one did."""
    supplied: bool = False
    """Whether somebody wrote the probe for a report, to use instead of the report's own code."""
    cause: Text | None = None
    """The cause, if you know it. It is quoted in the evidence note."""
    notes: TextList = ()
    """What a reader of the results must know, such as what the recipe only simulates."""
    unconfirmed: TextList = ()
    """Open questions for the evidence note. It already lists those that follow from what was not run."""
    probe: Annotated[Probe, from_text(normalise.probe), WithJsonSchema({"type": "string"})]
    """file.py, file.py:function, file.py::test_name or file.sh, beside the recipe."""
    matrix: Annotated[dict[Package, Releases], Field(min_length=1), BeforeValidator(check_distinct_packages)]
    """Packages and their versions. The first is the subject."""
    pins: Pins = {}
    """Packages that are the same in every cell."""
    python: Annotated[tuple[Python, ...], *AXIS, one_or_many(Python)] = ("3.12",)
    """auto, or versions of Python such as 3.12, 3.11.2, 3.15.0rc1 or 3.14t."""
    launcher: Annotated[tuple[LauncherName, ...], *AXIS, one_or_many(LauncherName)] = ("python",)
    """python, torchrun:N or accelerate:N."""
    args: TextList = ()
    """Arguments for the script, or for pytest."""
    launcher_args: TextList = ()
    """Arguments for torchrun or accelerate launch."""
    variant: Annotated[tuple[Variant, ...], *AXIS, one_or_many(Variant)] = ("cpu",)
    env: dict[Variable, Annotated[_EnvValue | tuple[_EnvValue, ...], BeforeValidator(_read_env_value)]] = {}
    """Environment variables of the ranks. A list of values is an axis."""
    symptom: Annotated[tuple[Symptom, ...], Field(min_length=1), one_or_many(Symptom)]
    """What the bug looks like. A list means any of them."""
    expected: Annotated[tuple[Expected, ...], one_or_many(Expected)] = ()
    """Further results. A run is clean only if it gives all of them."""
    unchecked: TextList = ()
    """What the report also shows or expects, but the probe does not check. A clean release is then not called fixed."""
    exits: Annotated[tuple[ExitStatus, ...], Field(min_length=1), one_or_many(ExitStatus)] = (0,)
    """The exit statuses of a run that ended normally, such as [0, 1] for a linter or a failing test."""
    session: bool = False
    """Run the script as if typed at a prompt. `raises` and `prints` are then about its last statement."""
    frame: Annotated[Literal["django"], BeforeValidator(lowercase)] | None = None
    """Set-up code to add to a script: `django` gives it settings, an app for its models, and their tables."""
    may_fail: Annotated[tuple[ClassName, ...], one_or_many(ClassName)] = ()
    """The errors that earlier statements of a session may raise."""
    controls: Annotated[tuple[OverrideOrProbe, ...], Field(max_length=20), one_or_many(OverrideOrProbe)] = ()
    """Runs that must work. If one fails, the cell's own result means nothing."""
    workarounds: Annotated[dict[ShortText, OverrideOrProbe], Field(max_length=20)] = {}
    """Changes that may avoid the bug. Each is tried on the newest reproducing cell of every series."""
    as_of: Annotated[tuple[AsOf, ...], *AXIS, one_or_many(AsOf)] = ("release",)
    """Install the dependencies as they were on this day: release (the subject's release date), latest or a date."""
    runs: Annotated[int, Field(ge=1, le=MAX_RUNS)] = 3
    timeout: Seconds = 60
    """How many seconds the probe may run."""
    startup_timeout: Seconds = 300
    """How many seconds may pass before the probe starts."""
    limits: Limits = Field(default_factory=Limits)
    files: FileList = ()
    """More files or folders beside the recipe, or a mapping of each file's name to its text."""
    build: bool = False
    """Whether to build a release from its sdist even where it has Linux wheels for other Pythons."""
    system: Annotated[tuple[SystemPackage, ...], Field(max_length=50), one_or_many(SystemPackage)] = ()
    """Packages from conda-forge, or `compiler` for C and C++."""
    services: Annotated[
        tuple[Service, ...],
        Field(max_length=8),
        BeforeValidator(as_list, json_schema_input_type=Service | str | list[Service | str | dict[str, Any]]),
    ] = ()
    """Servers that each run starts on its loopback interface."""
    inputs: Annotated[tuple[Input, ...], Field(max_length=50), one_or_many(Input | str)] = ()
    """Models, data sets and files that the probe downloads. They are fetched ahead, and served to the run."""
    without: Annotated[tuple[ShortText, ...], one_or_many(ShortText)] = ()
    """What must be missing for the bug to happen: network, compiler, or the name of a library or program."""
    prepare: Annotated[Prepare, _shorthand_for("probe", Prepare | str)] | None = None
    """Runs first, in a container of its own. The probe starts in a folder with the files that this wrote."""
    imports: bool = False
    """The same as `imports` in the symptom."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_keys(cls, item: dict[str, Any]) -> dict[str, Any]:
        """Treat a key without a value as absent. An unknown key stays, so that it is reported."""
        return {key: content for key, content in item.items() if content is not None or key not in cls.model_fields}

    @property
    def symptoms_and_expected(self) -> tuple[Symptom | Expected, ...]:
        """The symptoms and then the expected results: everything that a run is checked against."""
        return (*self.symptom, *self.expected)

    @property
    def comparison_symptom(self) -> Symptom | None:
        """The symptom that compares with a baseline, if there is one."""
        for symptom in self.symptom:
            if symptom.comparison:
                return symptom
        return None

    @property
    def baseline_override(self) -> Override | None:
        """How the baseline is run, if each release is compared with itself."""
        than = self.comparison_symptom.than if self.comparison_symptom else None
        return than if isinstance(than, Override) else None

    @property
    def records_training(self) -> bool:
        """Whether a symptom is about the optimizer's steps."""
        return any(symptom.differs in ("training", "ranks") for symptom in self.symptom)

    @property
    def needs_recorder(self) -> bool:
        """Whether a symptom is in the optimizer's steps or the collectives, which a plain run does not show."""
        return self.records_training or any(symptom.desync for symptom in self.symptom)


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}
    return json.dumps(schema, indent=1) + "\n"
