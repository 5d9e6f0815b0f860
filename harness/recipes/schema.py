"""The keys of a recipe. The same classes validate a recipe and give its JSON Schema."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, WithJsonSchema, model_validator

from harness.base.model.trial import Probe

from . import normalise
from .fields import (
    AXIS,
    SCALAR,
    AnyProbe,
    AsOf,
    ClassName,
    FileName,
    LauncherName,
    Model,
    Needle,
    Package,
    Pins,
    Python,
    ReleaseName,
    Seconds,
    Size,
    SystemPackage,
    Text,
    Variable,
    Variant,
    Versions,
    Words,
    as_list,
    distinct_packages,
    from_text,
    lowered,
    one_or_many,
)
from .services import SERVERS
from .symptom import Expected, Symptom

MOST_RUNS = 1000


class Choice(Model):
    range: Annotated[tuple[Versions, ...], Field(min_length=1), one_or_many(Versions)] = ("*",)
    """Versions, PEP 440 ranges or `latest`."""
    pick: Annotated[str, BeforeValidator(lowered), WithJsonSchema(SCALAR)] = "all"
    """Which releases of the range: all, minors, majors, or a number of them spread evenly."""

    @model_validator(mode="after")
    def _known_pick(self) -> Self:
        if not re.fullmatch(r"all|minors|majors|[1-9][0-9]{0,5}", self.pick):
            raise ValueError(f'pick is all, minors, majors or a number, not "{self.pick}"')
        return self


class Override(Model):
    probe: AnyProbe | None = None
    """Another probe, or the name of a function in the same file."""
    env: dict[Variable, Text | None] = {}
    """Merged into the recipe's; null removes a variable."""
    pins: Pins = {}
    """Merged into the recipe's."""
    launcher: LauncherName | None = None
    args: Words | None = None
    launcher_args: Words | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.probe or self.env or self.pins or self.launcher) and self.args is self.launcher_args is None:
            raise ValueError("it changes nothing; give a probe, env, pins or launcher")
        return self


class Limits(Model):
    memory: Annotated[Size, Field(ge=32 << 20)] | None = None
    cpus: Annotated[float, Field(ge=0.05, le=1024)] | None = None
    pids: Annotated[int, Field(ge=8, le=1 << 20)] | None = None
    tmp: Size | None = None
    shm: Size | None = None


Status = Annotated[int, Field(ge=0, le=255)]
Port = Annotated[int, Field(ge=1024, le=65535)]


class Service(Model):
    name: Annotated[str, from_text(normalise.service)] | None = None
    """redis or postgres."""
    command: Annotated[tuple[Text, ...], one_or_many(Text)] = ()
    """What starts any other server, as a list of words. It is ready when its port accepts a connection."""
    port: Port | None = None
    user: Needle | None = None
    password: Needle | None = None
    database: Needle | None = None

    @model_validator(mode="before")
    @classmethod
    def _under_its_name(cls, item: Any) -> Any:
        """Read `redis` and `{redis: {port: 7000}}` as well as `{name: redis, port: 7000}`."""
        if isinstance(item, str):
            return {"name": item}
        named = (
            [key for key in item if key not in cls.model_fields and key.lower() in normalise.SERVICE_NAMES]
            if isinstance(item, dict)
            else []
        )
        if named and isinstance(item[named[0]] or {}, dict):
            return {key: item[key] for key in item if key != named[0]} | (item[named[0]] or {}) | {"name": named[0]}
        return item

    @model_validator(mode="after")
    def _is_one_server(self) -> Self:
        if bool(self.name) == bool(self.command) or (self.command and not self.port):
            raise ValueError("a service is redis, postgres, or {command: [...], port: N}")
        if self.command and (self.user or self.password or self.database):
            raise ValueError("user, password and database are for redis and postgres")
        return self

    @property
    def listens_on(self) -> int:
        return self.port or SERVERS[str(self.name)].PORT


class Input(Model):
    hub: Annotated[str, from_text(normalise.hub_name)] | None = None
    """A model on the Hugging Face Hub, or datasets/NAME."""
    revision: Annotated[str, from_text(normalise.revision), WithJsonSchema(SCALAR)] | None = None
    url: Annotated[str, from_text(normalise.url)] | None = None
    """A file, by the very address that the probe asks for."""

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, item: Any) -> Any:
        return {"url" if "://" in item else "hub": item} if isinstance(item, str) else item

    @model_validator(mode="after")
    def _is_one_input(self) -> Self:
        if bool(self.hub) == bool(self.url) or (self.url and self.revision):
            raise ValueError("an input is {hub: NAME}, with an optional revision, or {url: ADDRESS}")
        return self


class Prepare(Model):
    probe: AnyProbe
    """What writes the files: another probe, or the name of a function in the same file."""
    with_: Annotated[
        dict[Package, Annotated[tuple[ReleaseName, ...], *AXIS, one_or_many(ReleaseName)]],
        BeforeValidator(distinct_packages),
    ] = Field({}, alias="with")
    """The releases that it runs with, in place of the cell's. A list is an axis."""
    args: Words = ()
    launcher: LauncherName = "python"


def _as_mapping(key: str, accepts: Any) -> BeforeValidator:
    return BeforeValidator(lambda item: item if isinstance(item, dict) else {key: item}, json_schema_input_type=accepts)


OverrideOrProbe = Annotated[Override, _as_mapping("probe", Override | str)]
Releases = Annotated[Choice, _as_mapping("range", Choice | Versions | list[Versions])]
FileList = Annotated[
    Annotated[tuple[FileName, ...], one_or_many(FileName), Tag("list")] | Annotated[dict[FileName, Text], Tag("texts")],
    Discriminator(lambda item: "texts" if isinstance(item, dict) else "list"),
]
_Setting = Text | None


def _env_value(item: Any) -> Any:
    if (
        isinstance(item, dict)
        or item == []
        or (isinstance(item, list) and any(isinstance(one, list | dict) for one in item))
    ):
        raise ValueError("expected a value, or a list of values")
    return tuple(dict.fromkeys(item)) if isinstance(item, list) else item


def with_servers(system: tuple[str, ...], services: tuple[Service, ...]) -> tuple[str, ...]:
    """Return these system packages, and those that the services' servers come in."""
    servers = (SERVERS[service.name].PACKAGE for service in services if service.name)
    return tuple(sorted({*system, *servers}))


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
    """Whether somebody wrote the probe for a report, in the place of the report's own code."""
    cause: Text | None = None
    """The cause, if you know it. It is quoted in the evidence note."""
    notes: Words = ()
    """What a reader of the results must know, such as what the recipe only simulates."""
    unconfirmed: Words = ()
    """Open questions for the evidence note, beyond those that follow from what was not run."""
    probe: Annotated[Probe, from_text(normalise.probe), WithJsonSchema({"type": "string"})]
    """file.py, file.py:function, file.py::test_name or file.sh, beside the recipe."""
    matrix: Annotated[dict[Package, Releases], Field(min_length=1), BeforeValidator(distinct_packages)]
    """Packages and their versions. The first is the subject."""
    pins: Pins = {}
    """Packages that are the same in every cell."""
    python: Annotated[tuple[Python, ...], *AXIS, one_or_many(Python)] = ("3.12",)
    """auto, or versions of Python such as 3.12, 3.11.2, 3.15.0rc1 or 3.14t."""
    launcher: Annotated[tuple[LauncherName, ...], *AXIS, one_or_many(LauncherName)] = ("python",)
    """python, torchrun:N or accelerate:N."""
    args: Words = ()
    """Words for the script, or for pytest."""
    launcher_args: Words = ()
    """Words for torchrun or accelerate launch."""
    variant: Annotated[tuple[Variant, ...], *AXIS, one_or_many(Variant)] = ("cpu",)
    env: dict[Variable, Annotated[_Setting | tuple[_Setting, ...], BeforeValidator(_env_value)]] = {}
    """Environment variables of the ranks. A list of values is an axis."""
    symptom: Annotated[tuple[Symptom, ...], Field(min_length=1), one_or_many(Symptom)]
    """What the bug looks like. A list means any of them."""
    expected: Annotated[tuple[Expected, ...], one_or_many(Expected)] = ()
    """Further results that a run must give, all of them, to be clean."""
    unchecked: Words = ()
    """What the report also shows or expects, and the probe does not check. A clean release is then no known fix."""
    exits: Annotated[tuple[Status, ...], Field(min_length=1), one_or_many(Status)] = (0,)
    """The statuses of a run that ended as it should, such as [0, 1] for a linter or a failing test."""
    session: bool = False
    """Run the script as if typed at a prompt. `raises` and `prints` are then about its last statement."""
    frame: Annotated[Literal["django"], BeforeValidator(lowered)] | None = None
    """What to put around a script: `django` gives it settings, an app for its models, and their tables."""
    may_fail: Annotated[tuple[ClassName, ...], one_or_many(ClassName)] = ()
    """The errors that earlier statements of a session may raise."""
    controls: Annotated[tuple[OverrideOrProbe, ...], Field(max_length=20), one_or_many(OverrideOrProbe)] = ()
    """What must work for a cell to mean anything."""
    workarounds: Annotated[dict[Needle, OverrideOrProbe], Field(max_length=20)] = {}
    """Changes that may cure the bug. Each is tried on the newest reproducing cell of every series."""
    as_of: Annotated[tuple[AsOf, ...], *AXIS, one_or_many(AsOf)] = ("release",)
    """Which day's dependencies: release, latest or a date."""
    runs: Annotated[int, Field(ge=1, le=MOST_RUNS)] = 3
    timeout: Seconds = 60
    """Seconds for the probe."""
    startup_timeout: Seconds = 300
    """Seconds to get to the probe."""
    limits: Limits = Field(default_factory=Limits)
    files: FileList = ()
    """More files or folders beside the recipe, or a mapping of each file's name to its text."""
    build: bool = False
    """Whether to build a release from its sdist even where it has Linux wheels for other Pythons."""
    system: Annotated[tuple[SystemPackage, ...], Field(max_length=50), one_or_many(SystemPackage)] = ()
    """Packages of conda-forge, or `compiler` for C and C++."""
    services: Annotated[
        tuple[Service, ...],
        Field(max_length=8),
        BeforeValidator(as_list, json_schema_input_type=Service | str | list[Service | str | dict[str, Any]]),
    ] = ()
    """Servers that each run starts on its loopback."""
    inputs: Annotated[tuple[Input, ...], Field(max_length=50), one_or_many(Input | str)] = ()
    """Models, data sets and files that the probe downloads. They are fetched ahead, and served to the run."""
    without: Annotated[tuple[Needle, ...], one_or_many(Needle)] = ()
    """What the bug is about the lack of: network, compiler, or the name of a library or program."""

    prepare: Annotated[Prepare, _as_mapping("probe", Prepare | str)] | None = None
    """Runs first, in a container of its own. The probe starts among the files that it wrote."""
    imports: bool = False
    """The same as `imports` in the symptom."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, item: dict[str, Any]) -> dict[str, Any]:
        return {key: given for key, given in item.items() if given is not None or key not in cls.model_fields}

    @property
    def judged(self) -> tuple[Symptom | Expected, ...]:
        """All that a run is held to."""
        return (*self.symptom, *self.expected)

    @property
    def compares(self) -> Symptom | None:
        """The symptom, if it is one that compares with another release."""
        return next((symptom for symptom in self.symptom if symptom.comparison), None)


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}
    return json.dumps(schema, indent=1) + "\n"
