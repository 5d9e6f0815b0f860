"""The keys of a recipe. The same classes validate a recipe and give its JSON Schema."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from ..model.trial import Probe
from ..services import SERVERS
from . import spelling

MOST_RUNS = 1000
_SCALAR = {"type": ["string", "number", "boolean"]}


def _listed(item: Any) -> Any:
    return item if isinstance(item, list | tuple) else [item]


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


def _one_or_many(kind: Any) -> BeforeValidator:
    return BeforeValidator(_listed, json_schema_input_type=kind | list[kind])


def _lowered(item: Any) -> Any:
    return item.strip().lower() if isinstance(item, str) else item


def _text(convert: Callable[[str], Any]) -> BeforeValidator:
    def read(item: Any) -> Any:
        if not isinstance(item, str):
            raise ValueError("a value is missing" if item is None else "expected one value, not a list or a mapping")
        return convert(item)

    return BeforeValidator(read)


def _distinct_packages(item: Any) -> Any:
    if not isinstance(item, dict):
        raise ValueError('expected a mapping of packages to versions, such as {click: ">=8.2"}')
    names = []
    for key in item:
        try:
            names.append(spelling.bare(spelling.package(key)))
        except ValueError:
            continue
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f'the package "{repeated[0]}" is named twice')
    return item


def _override_probe(text: str) -> Probe:
    """A bare name is a function of the recipe's own probe file, which the loader fills in."""
    name = text.strip()
    return Probe(file="", kind="function", name=name) if name.isidentifier() else spelling.probe(text)


Text = Annotated[str, _text(str), WithJsonSchema(_SCALAR)]
Needle = Annotated[str, Field(min_length=1, max_length=2000), _text(str), WithJsonSchema(_SCALAR)]
Lines = Annotated[str, Field(max_length=8000), _text(spelling.lines), WithJsonSchema(_SCALAR)]
Package = Annotated[str, _text(spelling.package)]
Versions = Annotated[str, _text(spelling.versions), WithJsonSchema(_SCALAR)]
Python = Annotated[str, _text(spelling.python), WithJsonSchema(_SCALAR)]
SystemPackage = Annotated[str, _text(spelling.system_package)]
Launcher = Annotated[str, _text(spelling.launcher)]
Variant = Annotated[str, _text(spelling.variant), WithJsonSchema({"enum": ["cpu", "cuda"]})]
AsOf = Annotated[str, _text(spelling.as_of)]
Variable = Annotated[str, _text(spelling.variable)]
ClassName = Annotated[str, _text(spelling.class_name)]
FileName = Annotated[str, _text(spelling.path)]
Size = Annotated[int, _text(spelling.byte_size), WithJsonSchema(_SCALAR)]
Seconds = Annotated[float, Field(gt=0, le=86400)]
Words = Annotated[tuple[Text, ...], _one_or_many(Text)]
Pins = Annotated[dict[Package, Versions], BeforeValidator(_distinct_packages)]
AnyProbe = Annotated[Probe, _text(_override_probe), WithJsonSchema({"type": "string"})]
_AXIS = (Field(min_length=1), AfterValidator(_distinct))


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


class Choice(_Model):
    range: Annotated[tuple[Versions, ...], Field(min_length=1), _one_or_many(Versions)] = ("*",)
    """Versions, PEP 440 ranges or `latest`."""
    pick: Annotated[str, BeforeValidator(_lowered), WithJsonSchema(_SCALAR)] = "all"
    """Which releases of the range: all, minors, majors, or a number of them spread evenly."""

    @model_validator(mode="after")
    def _known_pick(self) -> Self:
        if not re.fullmatch(r"all|minors|majors|[1-9][0-9]{0,5}", self.pick):
            raise ValueError(f'pick is all, minors, majors or a number, not "{self.pick}"')
        return self


class Symptom(_Model):
    raises: ClassName | None = None
    """The probe leaves this exception uncaught, or a subclass, or one that it caused."""
    warns: ClassName | None = None
    """This warning is issued."""
    hangs: bool = False
    """The probe is still running at `timeout`."""
    signal: Annotated[str, _text(spelling.signal), WithJsonSchema(_SCALAR)] | None = None
    """A rank dies of this signal; for a function, before it has returned."""
    output: Needle | None = None
    """stdout or stderr of a rank holds this text."""
    prints: Lines | None = None
    """stdout has these very lines: a wrong value. A line of three dots stands for any lines."""
    instead_of: Lines | None = None
    """The lines of the right value. With it, a run that prints neither is not clean."""
    exit: Annotated[int, Field(ge=0, le=255)] | None = None
    """The probe exits with this status."""
    message: Needle | None = None
    """Text in the message of `raises` or `warns`."""
    pattern: Annotated[Needle, AfterValidator(spelling.pattern)] | None = None
    """A regular expression found in the message of `raises` or `warns`."""
    at: Needle | None = None
    """Text in the traceback of `raises`, or in a stack under `hangs`."""
    ranks: Annotated[Literal["any", "all"], BeforeValidator(_lowered)] = "any"
    """Whether one rank must show the symptom, or every rank."""

    @model_validator(mode="before")
    @classmethod
    def _no_blanks(cls, item: Any) -> Any:
        if not isinstance(item, dict):
            raise ValueError("expected a mapping, such as {raises: ValueError}")
        # A key left blank would widen the symptom without a word.
        if blank := [key for key, given in item.items() if given is None and key in cls.model_fields]:
            raise ValueError(f'"{blank[0]}" has no value')
        return item

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        endings = [key for key in ("raises", "hangs", "signal") if getattr(self, key)]
        if not (endings or self.warns or self.output or self.prints or self.exit is not None):
            raise ValueError("a symptom needs one of raises, warns, hangs, signal, output, prints or exit")
        if self.instead_of and not self.prints:
            raise ValueError("instead_of goes with prints")
        if (self.message or self.pattern) and not (self.raises or self.warns):
            raise ValueError("message and pattern narrow raises or warns; for printed text use output")
        if self.at and not (self.raises or self.hangs):
            raise ValueError("at narrows raises or hangs")
        if self.exit is not None and (self.hangs or self.signal):
            endings.append("exit")
        if len(endings) > 1:
            raise ValueError(f"{' and '.join(endings)} cannot both hold on one rank; a list of symptoms means any")
        return self


class Override(_Model):
    probe: AnyProbe | None = None
    """Another probe, or the name of a function in the same file."""
    env: dict[Variable, Text | None] = {}
    """Merged into the recipe's; null removes a variable."""
    pins: Pins = {}
    """Merged into the recipe's."""
    launcher: Launcher | None = None
    args: Words | None = None
    launcher_args: Words | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.probe or self.env or self.pins or self.launcher) and self.args is self.launcher_args is None:
            raise ValueError("it changes nothing; give a probe, env, pins or launcher")
        return self


class Limits(_Model):
    memory: Annotated[Size, Field(ge=32 << 20)] | None = None
    cpus: Annotated[float, Field(ge=0.05, le=1024)] | None = None
    pids: Annotated[int, Field(ge=8, le=1 << 20)] | None = None
    tmp: Size | None = None
    shm: Size | None = None


Port = Annotated[int, Field(ge=1024, le=65535)]


class Service(_Model):
    name: Annotated[str, _text(spelling.service)] | None = None
    """redis or postgres."""
    command: Annotated[tuple[Text, ...], _one_or_many(Text)] = ()
    """Of any other server, as a list of words. It is ready when its port accepts a connection."""
    port: Port | None = None
    user: Needle | None = None
    password: Needle | None = None
    database: Needle | None = None

    @model_validator(mode="before")
    @classmethod
    def _under_its_name(cls, item: Any) -> Any:
        """Reads `redis` and `{redis: {port: 7000}}` as well as `{name: redis, port: 7000}`."""
        if isinstance(item, str):
            return {"name": item}
        named = (
            [key for key in item if key not in cls.model_fields and key.lower() in spelling.SERVICE_NAMES]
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


class Input(_Model):
    hub: Annotated[str, _text(spelling.hub_name)] | None = None
    """A model on the Hugging Face Hub, or datasets/NAME."""
    revision: Annotated[str, _text(spelling.revision), WithJsonSchema(_SCALAR)] | None = None
    url: Annotated[str, _text(spelling.url)] | None = None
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


def _as_mapping(key: str, accepts: Any) -> BeforeValidator:
    return BeforeValidator(lambda item: item if isinstance(item, dict) else {key: item}, json_schema_input_type=accepts)


Change = Annotated[Override, _as_mapping("probe", Override | str)]
Releases = Annotated[Choice, _as_mapping("range", Choice | Versions | list[Versions])]
_Setting = Text | None


def _env_value(item: Any) -> Any:
    if (
        isinstance(item, dict)
        or item == []
        or (isinstance(item, list) and any(isinstance(one, list | dict) for one in item))
    ):
        raise ValueError("expected a value, or a list of values")
    return tuple(dict.fromkeys(item)) if isinstance(item, list) else item


class Spec(_Model):
    """A recipe for repro-harness."""

    model_config = ConfigDict(title="Recipe")

    title: Text | None = None
    """The bug in one line."""
    source: Text | None = None
    """Where it was reported."""
    cause: Text | None = None
    """The cause, if you know it. It is quoted in the evidence note."""
    notes: Words = ()
    """What a reader of the results must know, such as what the recipe only simulates."""
    unconfirmed: Words = ()
    """Open questions for the evidence note, beyond those that follow from what was not run."""
    probe: Annotated[Probe, _text(spelling.probe), WithJsonSchema({"type": "string"})]
    """file.py, file.py:function, file.py::test_name or file.sh, beside the recipe."""
    matrix: Annotated[dict[Package, Releases], Field(min_length=1), BeforeValidator(_distinct_packages)]
    """Packages and their versions. The first is the subject."""
    pins: Pins = {}
    """Packages that are the same in every cell."""
    python: Annotated[tuple[Python, ...], *_AXIS, _one_or_many(Python)] = ("3.12",)
    """auto, or versions of Python such as 3.12, 3.11.2, 3.15.0rc1 or 3.14t."""
    launcher: Annotated[tuple[Launcher, ...], *_AXIS, _one_or_many(Launcher)] = ("python",)
    """python, torchrun:N or accelerate:N."""
    args: Words = ()
    """Words for the script, or for pytest."""
    launcher_args: Words = ()
    """Words for torchrun or accelerate launch."""
    variant: Annotated[tuple[Variant, ...], *_AXIS, _one_or_many(Variant)] = ("cpu",)
    env: dict[Variable, Annotated[_Setting | tuple[_Setting, ...], BeforeValidator(_env_value)]] = {}
    """Environment variables of the ranks. A list of values is an axis."""
    symptom: Annotated[tuple[Symptom, ...], Field(min_length=1), _one_or_many(Symptom)]
    """What the bug looks like. A list means any of them."""
    controls: Annotated[tuple[Change, ...], Field(max_length=20), _one_or_many(Change)] = ()
    """What must work for a cell to mean anything."""
    workarounds: Annotated[dict[Needle, Change], Field(max_length=20)] = {}
    """Each is tried on the newest reproducing cell of every series."""
    as_of: Annotated[tuple[AsOf, ...], *_AXIS, _one_or_many(AsOf)] = ("release",)
    """Which day's dependencies: release, latest or a date."""
    runs: Annotated[int, Field(ge=1, le=MOST_RUNS)] = 3
    timeout: Seconds = 60
    """Seconds for the probe."""
    startup_timeout: Seconds = 300
    """Seconds to get to the probe."""
    limits: Limits = Field(default_factory=Limits)
    files: Annotated[tuple[FileName, ...], _one_or_many(FileName)] = ()
    """More files or folders beside the recipe."""
    build: bool = False
    """Whether to build a release from its sdist even where it has Linux wheels for other Pythons."""
    system: Annotated[tuple[SystemPackage, ...], Field(max_length=50), _one_or_many(SystemPackage)] = ()
    """Packages of conda-forge, or `compiler` for C and C++."""
    services: Annotated[
        tuple[Service, ...],
        Field(max_length=8),
        BeforeValidator(_listed, json_schema_input_type=Service | str | list[Service | str | dict[str, Any]]),
    ] = ()
    """Servers that each run starts on its loopback."""
    inputs: Annotated[tuple[Input, ...], Field(max_length=50), _one_or_many(Input | str)] = ()
    """Models, data sets and files that the probe downloads. They are fetched ahead, and served to the run."""
    without: Annotated[tuple[Needle, ...], _one_or_many(Needle)] = ()
    """What the bug is about the lack of: network, compiler, or the name of a library or program."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, item: dict[str, Any]) -> dict[str, Any]:
        return {key: given for key, given in item.items() if given is not None or key not in cls.model_fields}


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}
    return json.dumps(schema, indent=1) + "\n"
