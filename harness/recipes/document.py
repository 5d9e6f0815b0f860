"""Bytes to plain lists, mappings and strings, with the line of each. Scalars stay as they were typed."""

import json
import re
from typing import Any

import yaml

MOST_BYTES = 64 * 1024
MOST_VALUES = 10_000
MOST_DEPTH = 12

Location = tuple[str | int, ...]
_STANDARD_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "timestamp", "seq", "map", "merge", "value"}
_QUOTE_IT = 'put the value in quotes, as in ">=1.14" or "*"'


class Fault(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class NotAMapping(Fault):
    """The file is empty, or holds a list or a single value."""


def decode(data: bytes) -> str:
    """Decode text as editors and shells on any system save it."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise Fault(line, "this line is not UTF-8 or UTF-16 text; save the file as UTF-8") from None


class _Composer(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            raise Fault(self.line + 1, f"values are nested more than {MOST_DEPTH} deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def fetch_flow_collection_start(self, token: Any) -> None:
        # The scanner looks ahead of the composer, and takes quadratic time over open brackets.
        if self.flow_level > MOST_DEPTH:
            raise Fault(self.line + 1, f"values are nested more than {MOST_DEPTH} deep")
        super().fetch_flow_collection_start(token)


def _syntax_fault(error: yaml.MarkedYAMLError, text: str) -> Fault:
    lines = text.splitlines()
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
    for number in marks:
        line = lines[number] if number < len(lines) else ""
        if re.search(r"(:\s|^\s*-\s|[\[,])\s*(>\S|!=|\*\s*($|[,}\]#]))", re.sub(r"\"[^\"]*\"|'[^']*'", "x", line)):
            return Fault(number + 1, f"YAML gives `>`, `!` and `*` a meaning of its own; {_QUOTE_IT}")
        if "\t" in line and "\\t" in (error.problem or ""):
            return Fault(number + 1, "YAML does not allow a tab here; use spaces")
    if pasted := [number for number, line in enumerate(lines, 1) if re.match(r"[\s\w-]*:?\xa0", line)]:
        return Fault(pasted[0], "this line has a no-break space, as text copied from a page may; retype its spaces")
    hint = "; quote a value that holds `: `" if "mapping values" in (error.problem or "") else ""
    opened = error.context_mark.line + 1 if error.context_mark else 1
    context = f" ({error.context}, from line {opened})" if error.context else ""
    return Fault(marks[0] + 1 if marks else 1, f"broken YAML: {error.problem}{context}{hint}")


class Document:
    def __init__(self, data: bytes) -> None:
        if len(data) > MOST_BYTES:
            raise Fault(1, f"a recipe may have at most {MOST_BYTES // 1024} KiB")
        text = decode(data)
        if fence := re.search(r"(?m)^(```|~~~)", text):
            line = text.count("\n", 0, fence.start()) + 1
            raise Fault(line, f"this line is a Markdown fence, which was pasted along; delete the {fence[1]} lines")
        try:
            root = yaml.compose(text, _Composer)
        except yaml.MarkedYAMLError as error:
            raise _syntax_fault(error, text) from None
        except yaml.reader.ReaderError as error:
            line = text[: error.position].count("\n") + 1
            raise Fault(line, f"the character U+{error.character:04X} is not allowed in YAML") from None
        except (ValueError, OverflowError):
            raise Fault(1, "broken YAML: an escape code or a directive is out of range") from None
        if not isinstance(root, yaml.MappingNode):
            raise NotAMapping(1, "a recipe is a mapping with at least the keys probe, matrix and symptom")
        self._lines: dict[Location, int] = {}
        self._values = self._characters = 0
        self.content: dict[str, Any] = self._read(root, ())

    def line(self, location: Location) -> int:
        """Return the line of the deepest part of a location that was typed: a single value stands for a list of one."""
        known: Location = ()
        for part in location:
            if (*known, part) in self._lines:
                known = (*known, part)
        return self._lines.get(known, 1)

    def _read(self, node: yaml.Node, location: Location, depth: int = 0) -> Any:
        line = node.start_mark.line + 1
        self._lines.setdefault(location, line)
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > MOST_VALUES or self._characters > 4 * MOST_BYTES or depth > MOST_DEPTH:
            raise Fault(line, f"with its aliases expanded, the recipe exceeds {MOST_VALUES} values or 256 KiB")
        if node.tag.removeprefix(_STANDARD_TAG) not in _PLAIN_TAGS:
            raise Fault(line, f"YAML reads a leading `!` as a tag, and recipes have none; {_QUOTE_IT}")
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*location, index), depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, location, depth + 1)
        if re.search("[\0\ud800-\udfff]", node.value):
            raise Fault(line, "a value holds a NUL or half of a surrogate pair")
        return None if node.tag == _STANDARD_TAG + "null" else node.value

    def _read_mapping(self, node: yaml.MappingNode, location: Location, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode) or re.search("[\0\ud800-\udfff]", key.value):
                raise Fault(line, "a key must be plain text")
            if key.tag == _STANDARD_TAG + "merge" and isinstance(item, yaml.MappingNode):
                merged |= self._read(item, location, depth)
                continue
            if key.value in own:
                raise Fault(
                    line, f'the key "{key.value}" is repeated; it is also on line {self.line((*location, key.value))}'
                )
            self._lines[(*location, key.value)] = line
            own[key.value] = self._read(item, (*location, key.value), depth)
        return merged | own
