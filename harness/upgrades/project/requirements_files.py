"""Read files of requirements, as pip freeze, pip-compile and people write them.

uv could read these too, but it would build any package that a line gives by its URL, and on the host.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.errors import InputError

from .files import requirement_of, text_of
from .pins import LockContents, Reader, holds, make_pin

_MOST_INCLUDES = 50
_OPTION = re.compile(r"(-[rcif]|--[a-z-]+)[= ]?\s*(.*)")
_SOURCE = re.compile(r"-e|--editable|[./]|\w+\+\w+://|file:|https?://")
_HASH = re.compile(r"\s--hash[= ](\S+)")
_COMPILED_BY = re.compile(r"(?m)^#\s+(pip-compile|uv pip compile)( .*)?$")
# The flags of a compiler that decide what it writes. No other word of a header goes into a command of ours.
_COMPILER_FLAG = re.compile(
    r"--(?:generate-hashes|allow-unsafe|(?:no-)?strip-extras|universal|all-extras|no-emit-index-url)\b"
    r"|--(?:extra|group|python-version|constraint)[= ]\w[\w./-]*"
)
_KINDS = {
    "main": r"requirements|requirements[-_./](base|main|common)",
    "test": r"requirements[-_./](tests?|testing)|(tests?|testing)[-_./]requirements",
    "dev": r"requirements[-_./](dev|develop|development|local)|dev[-_.]requirements",
}


def requirements_files_among(names: Collection[str]) -> list[str]:
    """Choose a project's main files of requirements, and those for its tests or, without any, for development."""
    found = {
        kind: [name for name in sorted(names) if re.fullmatch(rf"({pattern})\.txt", name)]
        for kind, pattern in _KINDS.items()
    }
    return found["main"] + (found["test"] or found["dev"])


def other_requirements_files(names: Collection[str]) -> list[str]:
    """List all the project's files of requirements, but for those that hold its oldest supported versions."""
    usual = (name for name in sorted(names) if re.fullmatch(r"requirements[-_./][\w.-]+\.txt", name))
    return [name for name in usual if not re.search(r"min|old|low", name)]


def _lines(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Yield each line with where it stands, joined and without its comment."""
    joined = ""
    first = 0
    for number, line in enumerate([*text.splitlines(), ""], 1):
        joined += re.sub(r"(^|\s)#.*", "", line).strip()
        first = first or number
        if joined.endswith("\\"):
            joined = joined[:-1] + " "
            continue
        if joined.strip():
            yield f"{name}:{first}", joined.strip()
        joined = ""
        first = 0


def _as_source(where: str) -> str:
    where = re.sub(r"\[[\w, -]*\]$", "", where.strip())
    return url2pathname(urlsplit(where).path) if where.startswith("file:") else where


@dataclass
class RequirementsReader:
    """Reads the files of one side into `contents`."""

    contents: LockContents
    read: Reader
    markers: dict[str, str]
    own_names: Collection[str] = ()
    """The project's own packages. A line that names one must not take the place of the working tree."""

    def read_file(self, name: str) -> None:
        before = set(self.contents.pins)
        options = list(self._read(name, [], is_constraints=False))
        for label, option, address in options:
            if option in ("-i", "--index-url"):
                own = self.contents.pins.keys() - before
                self.contents.pins |= {package: replace(self.contents.pins[package], index=address) for package in own}
            elif option == "--extra-index-url":
                self.contents.extra_indexes.append(address)
            elif option in ("-f", "--find-links"):
                self.contents.find_links[label] = _as_source(address)

    def _read(self, name: str, seen: list[str], *, is_constraints: bool) -> Iterator[tuple[str, str, str]]:
        """Read one file and those that it includes. Yield its other options, each with its place and its value."""
        seen.append(name)
        text = text_of(name, self.read(name) or b"")
        self._note_its_compiler(name, text)
        for label, line in _lines(name, text):
            option = _OPTION.fullmatch(line)
            if _SOURCE.match(line) and not line.startswith("--extra"):
                self._source(label, _HASH.sub("", line))
            elif option and option[1] in ("-r", "--requirement", "-c", "--constraint"):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(name), option[2].replace("\\", "/")))
                if self.read(other) is None or len(seen) > _MOST_INCLUDES:
                    raise InputError(f"{label}: there is no {other}, or more than {_MOST_INCLUDES} files are included")
                only_bounds = is_constraints or option[1] in ("-c", "--constraint")
                if other not in seen:
                    yield from self._read(other, seen, is_constraints=only_bounds)
            elif option:
                yield label, option[1], option[2]
            else:
                self._requirement(label, line, is_constraint=is_constraints)

    def _note_its_compiler(self, name: str, text: str) -> None:
        """Note the command that compiles a file, and the ranges that it was compiled from."""
        header = _COMPILED_BY.search(text[:2000])
        if not header:
            return
        words = (header[2] or "").split()
        inputs = [word for word in words if re.fullmatch(r"\w[\w./-]*\.(in|toml|py|cfg)", word) and self.read(word)]
        beside = name.removesuffix(".txt") + ".in"
        inputs = inputs or ([beside] if self.read(beside) else [])
        if not inputs:
            return
        flags = [flag.replace(" ", "=") for flag in _COMPILER_FLAG.findall(header[2] or "")]
        self.contents.compilers[name] = [*header[1].split(), *inputs, f"--output-file={name}", *flags]
        for source in (source for source in inputs if source.endswith(".in")):
            self.contents.constraints += self._bounds_in(source)

    def _bounds_in(self, source: str) -> list[Requirement]:
        """Return what an input of a compiler asks for, with the files that it includes."""
        bounds = LockContents()

        def read_unless_compiled(name: str) -> bytes | None:
            content = self.read(name)
            return b"" if content and _COMPILED_BY.search(text_of(name, content)[:2000]) else content

        reader = replace(self, contents=bounds, read=read_unless_compiled)
        list(reader._read(source, [], is_constraints=True))
        return [*bounds.constraints, *(Requirement(f"{pin.name}=={pin.version}") for pin in bounds.all_pins)]

    def _source(self, label: str, line: str) -> None:
        where, _, marker = re.sub(r"^(-e|--editable=?)\s*", "", line).partition(" ;")
        egg = re.search(r"[#&]egg=([\w.-]+)", where)
        is_own = egg and canonicalize_name(egg[1]) in self.own_names
        if is_own or not holds(label, marker.strip(), self.markers):
            return
        self.contents.sources.append(_as_source(where))
        if extras := re.fullmatch(r"\./?(\[[\w, -]+\])", where.strip()):
            self.contents.extras += [requirement_of(label, name + extras[1]) for name in list(self.own_names)[:1]]

    def _requirement(self, label: str, line: str, *, is_constraint: bool) -> None:
        wanted = requirement_of(label, _HASH.sub("", line).strip())
        if not holds(label, wanted.marker, self.markers) or canonicalize_name(wanted.name) in self.own_names:
            return
        exact = [bound.version for bound in wanted.specifier if bound.operator in ("==", "===")]
        pin = make_pin(label, wanted.name, exact[0], _HASH.findall(line)) if exact and "*" not in exact[0] else None
        if wanted.url:
            self.contents.sources.append(_as_source(wanted.url))
        elif is_constraint and pin:
            self.contents.offer(pin)
        elif is_constraint:
            self.contents.constraints.append(wanted)
        elif pin:
            self.contents.add(label, pin)
        else:
            self.contents.ranges[label] = wanted
        if wanted.extras and not is_constraint:
            self.contents.extras.append(requirement_of(label, f"{wanted.name}[{','.join(wanted.extras)}]"))
