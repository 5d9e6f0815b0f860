"""The types of a recipe's values: how each is read, checked and described in the JSON Schema."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from harness.base.model.trial import Probe
from harness.base.text import byte_size

from . import normalise

SCALAR = {"type": ["string", "number", "boolean"]}


def as_list(item: Any) -> Any:
    return item if isinstance(item, list | tuple) else [item]


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


def one_or_many(kind: Any) -> BeforeValidator:
    return BeforeValidator(as_list, json_schema_input_type=kind | list[kind])


def lowered(item: Any) -> Any:
    return item.strip().lower() if isinstance(item, str) else item


def from_text(convert: Callable[[str], Any]) -> BeforeValidator:
    def read(item: Any) -> Any:
        if not isinstance(item, str):
            raise ValueError("a value is missing" if item is None else "expected one value, not a list or a mapping")
        return convert(item)

    return BeforeValidator(read)


def distinct_packages(item: Any) -> Any:
    if not isinstance(item, dict):
        raise ValueError('expected a mapping of packages to versions, such as {click: ">=8.2"}')
    names = []
    for key in item:
        try:
            names.append(normalise.bare(normalise.package(key)))
        except ValueError:
            continue
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f'the package "{repeated[0]}" is named twice')
    return item


def _override_probe(text: str) -> Probe:
    """Read the probe of a control or workaround.

    A bare name is a function of the recipe's own probe file, which the loader fills in.
    """
    name = text.strip()
    return Probe(file="", kind="function", name=name) if name.isidentifier() else normalise.probe(text)


Text = Annotated[str, from_text(str), WithJsonSchema(SCALAR)]
Needle = Annotated[str, Field(min_length=1, max_length=2000), from_text(str), WithJsonSchema(SCALAR)]
PrintedLines = Annotated[str, Field(max_length=8000), from_text(normalise.lines), WithJsonSchema(SCALAR)]
Package = Annotated[str, from_text(normalise.package)]
Versions = Annotated[str, from_text(normalise.versions), WithJsonSchema(SCALAR)]
Python = Annotated[str, from_text(normalise.python), WithJsonSchema(SCALAR)]
SystemPackage = Annotated[str, from_text(normalise.system_package)]
LauncherName = Annotated[str, from_text(normalise.launcher)]
Variant = Annotated[str, from_text(normalise.variant), WithJsonSchema({"enum": ["cpu", "cuda"]})]
AsOf = Annotated[str, from_text(normalise.as_of)]
Variable = Annotated[str, from_text(normalise.variable)]
ClassName = Annotated[str, from_text(normalise.class_name)]
FileName = Annotated[str, from_text(normalise.path)]
Size = Annotated[int, from_text(byte_size), WithJsonSchema(SCALAR)]
Seconds = Annotated[float, Field(gt=0, le=86400)]
Words = Annotated[tuple[Text, ...], one_or_many(Text)]
Pins = Annotated[dict[Package, Versions], BeforeValidator(distinct_packages)]
AnyProbe = Annotated[Probe, from_text(_override_probe), WithJsonSchema({"type": "string"})]
AXIS = (Field(min_length=1), AfterValidator(_distinct))


def _factor(item: Any) -> Any:
    return item.strip().lower().removesuffix("x") if isinstance(item, str) else item


def _one_release(wanted: str) -> str:
    if not normalise.is_exact(wanted):
        raise ValueError(f'it is one release, such as 3.2.0, and not "{wanted}"')
    return wanted


Factor = Annotated[float, Field(gt=1, le=1e6), BeforeValidator(_factor)]
ReleaseName = Annotated[Versions, AfterValidator(_one_release)]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)
