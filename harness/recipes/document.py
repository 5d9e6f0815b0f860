"""Read YAML into plain lists, mappings and strings, and remember the line of each value."""

import json
import re
from typing import Any

import yaml

MAX_RECIPE_BYTES = 64 * 1024
# These limits apply after aliases are expanded, since a few lines of aliases can stand for gigabytes.
_MAX_VALUES = 10_000
_MAX_CHARACTERS = 4 * MAX_RECIPE_BYTES
_MAX_DEPTH = 12

# The keys and list indexes that lead to a value, such as ("symptom", 0, "raises").
Location = tuple[str | int, ...]

_STANDARD_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "timestamp", "seq", "map", "merge", "value"}
_ADVICE_TO_QUOTE = 'put the value in quotes, as in ">=1.14" or "*"'

_QUOTED_STRING = re.compile(r"\"[^\"]*\"|'[^']*'")
# A version range that YAML reads as its own syntax: `numpy: >=1.2`, `- !=1.3` or `[1.0, *]`.
_UNQUOTED_RANGE = re.compile(r"(:\s|^\s*-\s|[\[,])\s*(>\S|!=|\*\s*($|[,}\]#]))")
# A no-break space in a line's indentation, or just after its key.
_NO_BREAK_SPACE = re.compile(r"[\s\w-]*:?\xa0")
_MARKDOWN_FENCE = re.compile(r"(?m)^(```|~~~)")
_NUL_OR_SURROGATE = re.compile("[\0\ud800-\udfff]")


class ParseError(Exception):
    """An error at one line of a text. The caller adds the name of the file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class NotAMapping(ParseError):
    """The file is empty, or holds a list or a single value."""


def decode_bytes(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark.

    Editors and shells on Windows save text in several of these forms.
    """
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise ParseError(line, "this line is not UTF-8 or UTF-16 text; save the file as UTF-8") from None


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


class _DepthLimitedLoader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self._check_depth(self.depth)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def fetch_flow_collection_start(self, token: Any) -> None:
        # The scanner looks ahead of the composer, and takes quadratic time over open brackets.
        self._check_depth(self.flow_level)
        super().fetch_flow_collection_start(token)

    def _check_depth(self, depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise ParseError(self.line + 1, f"values are nested more than {_MAX_DEPTH} deep")


def _explain_syntax_error(error: yaml.MarkedYAMLError, text: str) -> ParseError:
    """Name the cause if it is a common mistake, and otherwise pass on what PyYAML says."""
    lines = text.splitlines()
    problem = error.problem or ""
    marked_lines = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]

    for number in marked_lines:
        if number > len(lines):
            continue
        line = lines[number - 1]
        if _UNQUOTED_RANGE.search(_QUOTED_STRING.sub("x", line)):
            return ParseError(number, f"YAML gives `>`, `!` and `*` a special meaning; {_ADVICE_TO_QUOTE}")
        if "\t" in line and "\\t" in problem:
            return ParseError(number, "YAML does not allow a tab here; use spaces")

    for number, line in enumerate(lines, 1):
        if _NO_BREAK_SPACE.match(line):
            return ParseError(
                number, "this line has a no-break space, perhaps copied from a web page; retype its spaces"
            )

    message = f"broken YAML: {error.problem}"
    if error.context:
        context_line = error.context_mark.line + 1 if error.context_mark else 1
        message += f" ({error.context}, from line {context_line})"
    if "mapping values" in problem:
        message += "; if a value contains `: `, put it in quotes"
    number = marked_lines[0] if marked_lines else 1
    return ParseError(number, message)


def _compose(text: str) -> yaml.MappingNode:
    """Parse YAML into nodes. No Python object is constructed from them."""
    fence = _MARKDOWN_FENCE.search(text)
    if fence:
        line = _line_at(text, fence.start())
        raise ParseError(line, f"this line is a Markdown fence, not YAML; delete the {fence[1]} lines")
    try:
        root = yaml.compose(text, _DepthLimitedLoader)
    except yaml.MarkedYAMLError as error:
        raise _explain_syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = _line_at(text, error.position)
        raise ParseError(line, f"the character U+{error.character:04X} is not allowed in YAML") from None
    except (ValueError, OverflowError):
        raise ParseError(1, "broken YAML: an escape code or a directive is out of range") from None
    if not isinstance(root, yaml.MappingNode):
        raise NotAMapping(1, "a recipe is a mapping with at least the keys probe, matrix and symptom")
    return root


class Document:
    """A YAML mapping, with the line of each value for error messages.

    Every scalar except null stays the string that was typed, so Python 3.10 does not become 3.1:

        >>> document = Document(b"runs: 5\\npython: [3.10]")
        >>> document.content
        {'runs': '5', 'python': ['3.10']}
        >>> document.line(("python", 0))
        2
    """

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_RECIPE_BYTES:
            raise ParseError(1, f"a recipe may have at most {MAX_RECIPE_BYTES // 1024} KiB")
        root = _compose(decode_bytes(data))
        self._lines: dict[Location, int] = {}
        self._value_count = 0
        self._character_count = 0
        self.content: dict[str, Any] = self._read(root, location=(), depth=0)

    def line(self, location: Location) -> int:
        """Return the line of a value, or of the closest value around it.

        Parts of the location that the text lacks are skipped. For example, a single value may stand for a list of one,
        and then has no index.
        """
        known: Location = ()
        for part in location:
            deeper = (*known, part)
            if deeper in self._lines:
                known = deeper
        return self._lines.get(known, 1)

    def _read(self, node: yaml.Node, location: Location, depth: int) -> Any:
        line = node.start_mark.line + 1
        self._lines.setdefault(location, line)

        self._value_count += 1
        if isinstance(node, yaml.ScalarNode):
            self._character_count += len(node.value)
        if self._value_count > _MAX_VALUES or self._character_count > _MAX_CHARACTERS or depth > _MAX_DEPTH:
            raise ParseError(line, f"with its aliases expanded, the recipe exceeds {_MAX_VALUES} values or 256 KiB")
        if node.tag.removeprefix(_STANDARD_TAG) not in _PLAIN_TAGS:
            raise ParseError(line, f"YAML reads a leading `!` as a tag, and recipes have none; {_ADVICE_TO_QUOTE}")

        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*location, index), depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, location, depth + 1)
        if _NUL_OR_SURROGATE.search(node.value):
            raise ParseError(line, "a value contains a NUL character or half of a surrogate pair")
        if node.tag == _STANDARD_TAG + "null":
            return None
        return node.value

    def _read_mapping(self, node: yaml.MappingNode, location: Location, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}  # From `<<: *anchor`.
        explicit: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode) or _NUL_OR_SURROGATE.search(key_node.value):
                raise ParseError(line, "a key must be plain text")
            if key_node.tag == _STANDARD_TAG + "merge" and isinstance(value_node, yaml.MappingNode):
                merged |= self._read(value_node, location, depth)
                continue
            key = key_node.value
            key_location = (*location, key)
            if key in explicit:
                raise ParseError(line, f'the key "{key}" is repeated; it is also on line {self.line(key_location)}')
            self._lines[key_location] = line
            explicit[key] = self._read(value_node, key_location, depth)
        return merged | explicit
