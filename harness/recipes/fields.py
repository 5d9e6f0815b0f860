"""The types of a recipe's values: how each is read, checked and described in the JSON Schema."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from harness.base.model.cell import VARIANTS
from harness.base.model.trial import Probe
from harness.base.text import parse_size

from . import normalise

# We read every scalar as a string, but an editor that checks the schema sees `3.12` as a number.
SCALAR_SCHEMA = WithJsonSchema({"type": ["string", "number", "boolean"]})
_SECONDS_IN_A_DAY = 86400


def as_list(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return item
    return [item]


def one_or_many(item_type: Any) -> BeforeValidator:
    """Make a validator that accepts a single value in place of a list of one."""
    return BeforeValidator(as_list, json_schema_input_type=item_type | list[item_type])


def lowercase(item: Any) -> Any:
    if isinstance(item, str):
        return item.strip().lower()
    return item


def from_text(convert: Callable[[str], Any]) -> BeforeValidator:
    """Make a validator that requires a scalar, and passes it to `convert`."""

    def validate(item: Any) -> Any:
        if item is None:
            raise ValueError("a value is missing")
        if not isinstance(item, str):
            raise ValueError("expected one value, not a list or a mapping")
        return convert(item)

    return BeforeValidator(validate)


def check_distinct_packages(item: Any) -> Any:
    """Refuse a mapping that names a package twice, as in `{NumPy: 1.0, numpy: 2.0}`."""
    if not isinstance(item, dict):
        raise ValueError('expected a mapping of packages to versions, such as {click: ">=8.2"}')
    names = []
    for key in item:
        # The key's own validator reports an invalid name, with its line.
        with suppress(ValueError):
            names.append(normalise.without_extras(normalise.package(key)))
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f'the package "{name}" is named twice')
    return item


def _without_duplicates(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


def _parse_probe_or_function(text: str) -> Probe:
    """Read the probe of a control, a workaround or `prepare`.

    A bare name is a function in the recipe's own probe file. `Recipe.probe_of` fills that file in.
    """
    name = text.strip()
    if name.isidentifier():
        return Probe(file="", kind="function", name=name)
    return normalise.probe(text)


def _without_times_suffix(item: Any) -> Any:
    """Accept `2x` for 2."""
    if isinstance(item, str):
        return item.strip().lower().removesuffix("x")
    return item


def _check_exact_version(version: str) -> str:
    if not normalise.is_exact(version):
        raise ValueError(f'expected one release, such as 3.2.0, not "{version}"')
    return version


Text = Annotated[str, from_text(str), SCALAR_SCHEMA]
ShortText = Annotated[str, Field(min_length=1, max_length=2000), from_text(str), SCALAR_SCHEMA]
TextList = Annotated[tuple[Text, ...], one_or_many(Text)]
PrintedLines = Annotated[str, Field(max_length=8000), from_text(normalise.lines), SCALAR_SCHEMA]
Package = Annotated[str, from_text(normalise.package)]
Versions = Annotated[str, from_text(normalise.versions), SCALAR_SCHEMA]
ExactVersion = Annotated[Versions, AfterValidator(_check_exact_version)]
Pins = Annotated[dict[Package, Versions], BeforeValidator(check_distinct_packages)]
Python = Annotated[str, from_text(normalise.python), SCALAR_SCHEMA]
SystemPackage = Annotated[str, from_text(normalise.system_package)]
LauncherName = Annotated[str, from_text(normalise.launcher)]
Variant = Annotated[str, from_text(normalise.variant), WithJsonSchema({"enum": list(VARIANTS)})]
AsOf = Annotated[str, from_text(normalise.as_of)]
Variable = Annotated[str, from_text(normalise.variable)]
ClassName = Annotated[str, from_text(normalise.class_name)]
FileName = Annotated[str, from_text(normalise.path)]
Size = Annotated[int, from_text(parse_size), SCALAR_SCHEMA]
Seconds = Annotated[float, Field(gt=0, le=_SECONDS_IN_A_DAY)]
Factor = Annotated[float, Field(gt=1, le=1e6), BeforeValidator(_without_times_suffix)]
ExitStatus = Annotated[int, Field(ge=0, le=255)]
ProbeOrFunction = Annotated[Probe, from_text(_parse_probe_or_function), WithJsonSchema({"type": "string"})]

# The annotations of a list that is an axis of the matrix: it has at least one value, and each value once.
AXIS = (Field(min_length=1), AfterValidator(_without_duplicates))


class Model(BaseModel):
    """The base class of each mapping in a recipe. It is frozen, and refuses unknown keys.

    The docstrings of a subclass and its fields go into recipes/recipe.schema.json.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)
