"""Turn pydantic's validation errors into one message, with the line of the recipe that caused it."""

import difflib

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from .document import Document, Location, ParseError
from .override import Override
from .schema import Choice, Input, Limits, Prepare, Service, Spec
from .symptom import Expected, ProperError, Symptom

# The class that defines the keys under each top-level key.
_NESTED_MODELS: dict[str, type[BaseModel]] = {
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
# pydantic adds these to an error's location: its mark for a mapping's key, and the tags of our unions.
_ADDED_BY_PYDANTIC = ("[key]", "text", "error", "list", "texts", "release", "override")
# Our own wording for some of pydantic's types of error.
_MESSAGES = {
    "dict_type": "expected a mapping of names to values",
    "model_type": "expected a mapping of keys to values",
    "float_parsing": "expected a plain number",
    "int_parsing": "expected a whole number",
    "bool_parsing": "expected true or false",
    "too_short": "it is empty",
    "string_too_short": "it is empty",
}


def _root_cause(error: ValidationError, document: Document) -> ErrorDetails:
    """Return the first error in the text, preferring those that cannot be the result of another.

    A misspelt key also makes a required key missing. A list whose only item is wrong also counts as empty.
    """

    def priority(details: ErrorDetails) -> tuple[bool, int]:
        may_be_a_result = details["type"] in ("missing", "too_short")
        return may_be_a_result, document.line(details["loc"])

    return min(error.errors(), key=priority)


def _unknown_key_message(key: str, location: Location) -> str:
    model: type[BaseModel] = Spec
    if "instead_of" in location[:-1]:
        model = ProperError
    elif "than" in location[:-1]:
        model = Override
    elif len(location) > 1:
        model = _NESTED_MODELS[str(location[0])]
    known_keys = [field.alias or name for name, field in model.model_fields.items()]
    similar = difflib.get_close_matches(key.strip().lower(), known_keys, n=1)
    if similar:
        return f'unknown key "{key}". Did you mean "{similar[0]}"?'
    return f'unknown key "{key}". The keys here are {", ".join(known_keys)}.'


def _invalid_value_message(details: ErrorDetails, location: Location) -> str:
    cause = _MESSAGES.get(details["type"])
    if cause is None:
        cause = details["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    # `range` is left out, since `numpy: 1.2` is short for `numpy: {range: 1.2}`.
    keys = [part for part in location if isinstance(part, str) and part != "range"]
    return f"{'.'.join(keys)}: {cause}"


def _location_in_recipe(details: ErrorDetails) -> Location:
    location = details["loc"]
    if details["type"] != "extra_forbidden":
        return tuple(part for part in location if part not in _ADDED_BY_PYDANTIC)
    # The last part is the unknown key as it was typed, which may happen to be "error" or "text".
    *parents, unknown_key = location
    return (*(part for part in parents if part not in _ADDED_BY_PYDANTIC), unknown_key)


def explain_validation_error(error: ValidationError, document: Document) -> ParseError:
    details = _root_cause(error, document)
    location = _location_in_recipe(details)
    line = document.line(location)
    key = str(location[-1]) if location else ""
    if details["type"] == "missing":
        return ParseError(line, f'the key "{key}" is missing')
    if details["type"] == "extra_forbidden":
        return ParseError(line, _unknown_key_message(key, location))
    return ParseError(line, _invalid_value_message(details, location))
