"""Read files of requirements, as pip freeze, pip-compile and people write them.

uv could read these too, but it would build any package that a line gives by its URL, and it would do so on the host.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.errors import InputError

from .parsing import decode_text, marker_applies, parse_requirement
from .pins import FileReader, LockContents, Pin, make_pin

_MOST_INCLUDES = 50
_COMMENT = re.compile(r"(^|\s)#.*")
# An option and its value: "-r base.txt", "--index-url=https://...".
_OPTION = re.compile(r"(-[rcif]|--[a-z-]+)[= ]?\s*(.*)")
# The start of a line that gives a path or a URL: "-e .", "./vendor/lib", "git+https://...".
_SOURCE = re.compile(r"-e|--editable|[./]|\w+\+\w+://|file:|https?://")
_EDITABLE_FLAG = re.compile(r"^(-e|--editable=?)\s*")
# The name in "git+https://...#egg=widget".
_EGG = re.compile(r"[#&]egg=([\w.-]+)")
# The extras in "./vendor/lib[fast]".
_TRAILING_EXTRAS = re.compile(r"\[[\w, -]*\]$")
# The project itself with extras: ".[test]".
_PROJECT_WITH_EXTRAS = re.compile(r"\./?(\[[\w, -]+\])")
_HASH = re.compile(r"\s--hash[= ](\S+)")
_CONSTRAINT_FLAGS = ("-c", "--constraint")
_INCLUDE_FLAGS = ("-r", "--requirement", *_CONSTRAINT_FLAGS)

# A compiled file starts with comments that hold the command which wrote it: "#    pip-compile requirements.in".
_HEADER_LENGTH = 2000
_COMPILE_COMMAND = re.compile(r"(?m)^#\s+(pip-compile|uv pip compile)( .*)?$")
_COMPILE_INPUT = re.compile(r"\w[\w./-]*\.(in|toml|py|cfg)")
# The flags that decide what such a command writes. No other word of a header goes into a command that we suggest.
_COMPILE_FLAG = re.compile(
    r"--(?:generate-hashes|allow-unsafe|(?:no-)?strip-extras|universal|all-extras|no-emit-index-url)\b"
    r"|--(?:extra|group|python-version|constraint)[= ]\w[\w./-]*"
)

_MAIN_FILE = re.compile(r"(requirements|requirements[-_./](base|main|common))\.txt")
_TEST_FILE = re.compile(r"(requirements[-_./](tests?|testing)|(tests?|testing)[-_./]requirements)\.txt")
_DEV_FILE = re.compile(r"(requirements[-_./](dev|develop|development|local)|dev[-_.]requirements)\.txt")
_ANY_NAMED_FILE = re.compile(r"requirements[-_./][\w.-]+\.txt")
_OLDEST_VERSIONS_FILE = re.compile(r"min|old|low")


def _matching(pattern: re.Pattern[str], paths: Collection[str]) -> list[str]:
    return sorted(path for path in paths if pattern.fullmatch(path))


def requirements_files_among(paths: Collection[str]) -> list[str]:
    """Choose a project's main files of requirements, and those for its tests or else for development."""
    for_the_tests = _matching(_TEST_FILE, paths) or _matching(_DEV_FILE, paths)
    return _matching(_MAIN_FILE, paths) + for_the_tests


def other_requirements_files(paths: Collection[str]) -> list[str]:
    """List the files such as requirements/prod.txt, except those that pin the oldest supported versions."""
    return [path for path in _matching(_ANY_NAMED_FILE, paths) if not _OLDEST_VERSIONS_FILE.search(path)]


def _logical_lines(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Yield each line after its "file:line". Comments are removed, and continued lines are joined."""
    joined = ""
    first_number = 0
    # The empty line at the end completes a last line that ends with a backslash.
    for number, line in enumerate([*text.splitlines(), ""], 1):
        joined += _COMMENT.sub("", line).strip()
        if not first_number:
            first_number = number
        if joined.endswith("\\"):
            joined = joined[:-1] + " "
            continue
        if joined.strip():
            yield f"{name}:{first_number}", joined.strip()
        joined = ""
        first_number = 0


def _as_source(location: str) -> str:
    """Remove the extras from a path or a URL, and turn a file: URL into a path."""
    location = _TRAILING_EXTRAS.sub("", location.strip())
    if location.startswith("file:"):
        return url2pathname(urlsplit(location).path)
    return location


def _compile_command_in(text: str) -> re.Match[str] | None:
    return _COMPILE_COMMAND.search(text[:_HEADER_LENGTH])


def _pin_of(label: str, requirement: Requirement, line: str) -> Pin | None:
    """Return the pin of a requirement that names one exact version, with the hashes on its line."""
    exact = [specifier.version for specifier in requirement.specifier if specifier.operator in ("==", "===")]
    if not exact or "*" in exact[0]:
        return None
    return make_pin(label, requirement.name, exact[0], _HASH.findall(line))


class _Option(NamedTuple):
    label: str
    flag: str
    value: str


@dataclass
class RequirementsReader:
    """Reads one file of requirements, and the files that it includes, into `contents`."""

    contents: LockContents
    read_file: FileReader
    markers: dict[str, str]
    project_names: Sequence[str] = ()
    """The project's own packages. A line that names one is ignored, since it must not replace the working tree."""
    _files_read: list[str] = field(default_factory=list)
    _options: list[_Option] = field(default_factory=list)

    def read(self, name: str) -> None:
        contents = self.contents
        pinned_before = set(contents.pins)
        self._read_lines(name, as_constraints=False)
        # An option applies to the whole file, wherever it stands.
        for option in self._options:
            if option.flag in ("-i", "--index-url"):
                for package in contents.pins.keys() - pinned_before:
                    contents.pins[package] = replace(contents.pins[package], index=option.value)
            elif option.flag == "--extra-index-url":
                contents.extra_indexes.append(option.value)
            elif option.flag in ("-f", "--find-links"):
                contents.find_links[option.label] = _as_source(option.value)

    def _read_lines(self, name: str, *, as_constraints: bool) -> None:
        self._files_read.append(name)
        text = decode_text(name, self.read_file(name) or b"")
        self._note_compile_command(name, text)
        for label, line in _logical_lines(name, text):
            match = _OPTION.fullmatch(line)
            if _SOURCE.match(line):
                self._add_source(label, _HASH.sub("", line))
            elif not match:
                self._add_requirement(label, line, is_constraint=as_constraints)
            elif match[1] in _INCLUDE_FLAGS:
                included = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2].replace("\\", "/")))
                self._include(label, included, as_constraints=as_constraints or match[1] in _CONSTRAINT_FLAGS)
            else:
                self._options.append(_Option(label, flag=match[1], value=match[2]))

    def _include(self, label: str, name: str, *, as_constraints: bool) -> None:
        if self.read_file(name) is None or len(self._files_read) > _MOST_INCLUDES:
            raise InputError(f"{label}: there is no {name}, or more than {_MOST_INCLUDES} files are included")
        if name not in self._files_read:
            self._read_lines(name, as_constraints=as_constraints)

    def _note_compile_command(self, name: str, text: str) -> None:
        """If a file was compiled, note the command that compiles it again, and the ranges that it was compiled from."""
        match = _compile_command_in(text)
        if not match:
            return
        program = match[1]
        arguments = match[2] or ""
        inputs = [word for word in arguments.split() if _COMPILE_INPUT.fullmatch(word) and self.read_file(word)]
        if not inputs:
            default_input = name.removesuffix(".txt") + ".in"
            if not self.read_file(default_input):
                return
            inputs = [default_input]
        flags = [flag.replace(" ", "=") for flag in _COMPILE_FLAG.findall(arguments)]
        self.contents.compile_commands[name] = [*program.split(), *inputs, f"--output-file={name}", *flags]
        for input_file in inputs:
            if input_file.endswith(".in"):
                self.contents.constraints += self._constraints_in(input_file)

    def _constraints_in(self, input_file: str) -> list[Requirement]:
        """Return what a file such as requirements.in asks for, with the files that it includes."""

        def read_unless_compiled(name: str) -> bytes | None:
            content = self.read_file(name)
            if content and _compile_command_in(decode_text(name, content)):
                return b""
            return content

        contents = LockContents()
        reader = RequirementsReader(contents, read_unless_compiled, self.markers, self.project_names)
        reader._read_lines(input_file, as_constraints=True)
        pins = [Requirement(f"{pin.name}=={pin.version}") for pin in contents.all_pins]
        return contents.constraints + pins

    def _add_source(self, label: str, line: str) -> None:
        location, _, marker = _EDITABLE_FLAG.sub("", line).partition(" ;")
        egg = _EGG.search(location)
        if egg and canonicalize_name(egg[1]) in self.project_names:
            return
        if not marker_applies(label, marker.strip(), self.markers):
            return
        self.contents.sources.append(_as_source(location))
        extras = _PROJECT_WITH_EXTRAS.fullmatch(location.strip())
        if extras and self.project_names:
            self.contents.extras.append(parse_requirement(label, self.project_names[0] + extras[1]))

    def _add_requirement(self, label: str, line: str, *, is_constraint: bool) -> None:
        requirement = parse_requirement(label, _HASH.sub("", line).strip())
        if not marker_applies(label, requirement.marker, self.markers):
            return
        if canonicalize_name(requirement.name) in self.project_names:
            return
        pin = _pin_of(label, requirement, line)
        if requirement.url:
            self.contents.sources.append(_as_source(requirement.url))
        elif is_constraint and pin:
            self.contents.add_optional(pin)
        elif is_constraint:
            self.contents.constraints.append(requirement)
        elif pin:
            self.contents.add(label, pin)
        else:
            self.contents.ranges[label] = requirement
        if requirement.extras and not is_constraint:
            extras = ",".join(requirement.extras)
            self.contents.extras.append(parse_requirement(label, f"{requirement.name}[{extras}]"))
