"""Whether a run went wrong for want of something that the sandbox withholds. That is never the bug."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from harness.base.model.observation import MissingResource, Rank, Run
from harness.base.text import one_line

from .conda_packages import supplier

_NETWORK = re.compile(
    r"Temporary failure in name resolution|Name or service not known|Network is unreachable|Could not resolve host"
    r"|unable to resolve host|failed to lookup address information|DNS resolution failed|Could not contact DNS servers"
)
# How a failure speaks of a look-up that failed earlier, and was handled only to give up.
_GAVE_UP = re.compile(
    r"(?i)connect|offline|download|network|internet|unreachable|gaierror|\bfetch|\burl|https?://|proxy|\b403\b|retr[yi]"
)
_COMPILER = re.compile(
    r"No working C\+\+ compiler|Failed to find C compiler|[Nn]o (?:C|C\+\+) compiler"
    r"|(?:execute|command) '(?:gcc|g\+\+|cc)'(?: failed)?: No such file"
)
_LIBRARY = re.compile(r"([\w.+-]+\.so[\d.]*): cannot open shared object file")
_SHELL_PROGRAM = re.compile(
    r"(?m)(?:sh|\.sh): (?:line )?(?:\d+: )?([\w.+-]+): (?:command )?not found|env: \W?([\w.+-]+)\W?: No such file"
)
_STARTED_PROGRAM = re.compile(
    r"in (?:_execute_child|_execvpe)\n(?:\s.*\n)*FileNotFoundError: .*: b?'(?:/usr|/usr/local)?(?:/s?bin/)?([^/']+)'"
)
_ABSENCE = re.compile(r"not (be )?(found|installed|available)|missing|install|find|unable|no such|requir|load", re.I)
_COMPILERS = {"cc", "c++", "gcc", "g++", "clang", "clang++"}
PORTS = {
    1433: "SQL Server",
    3306: "MySQL",
    5432: "PostgreSQL",
    5672: "RabbitMQ",
    6379: "Redis",
    9042: "Cassandra",
    9092: "Kafka",
    9200: "Elasticsearch",
    11211: "memcached",
    11434: "Ollama",
    27017: "MongoDB",
}


def _failure_text(rank: Rank) -> str:
    """Return what the rank said of its end.

    After an exception of its own, stderr may only hold a library's complaints.
    """
    errors = (*rank.exceptions, *rank.hidden_causes, *rank.strays)
    own = [error for error in errors if not error.type.endswith(("CalledProcessError", "SystemExit"))]
    return "\n".join([*(error.message for error in errors), *([] if own else [rank.stderr, rank.stdout])])


def _is_named(want: MissingResource, text: str) -> bool:
    stem = re.sub(r"^lib|\.so[\d.]*$", "", want.name) if want.kind == "library" else want.name
    # Python's own `platform` looks for a program that is called "file".
    name = "'file'" if stem == "file" else rf"(?<![\w/-])(lib)?{re.escape(stem)}(?![\w-])"
    return any(re.search(name, line, re.I) and _ABSENCE.search(line) for line in text.splitlines())


def _follows_from(want: MissingResource, rank: Rank) -> bool:
    """Say whether the rank's failure or hang goes back to a look-up. One that a library got over does not."""
    if rank.outcome == "running":
        return want.again or any(_GAVE_UP.search(stack.text) for stack in rank.stacks)
    errors = (*rank.exceptions, *rank.hidden_causes, *rank.strays)
    text = " ".join([_failure_text(rank), *(error.name for error in errors)])
    return want.name in text or bool(_GAVE_UP.search(text) or _NETWORK.search(text))


def _wanted_by(rank: Rank, unserved: Sequence[str]) -> Iterator[MissingResource]:
    text = _failure_text(rank)
    lookups = [*(MissingResource(kind="network", name=name) for name in unserved), *rank.wants]
    yield from (want for want in lookups if want.kind == "network" and _follows_from(want, rank))
    if _NETWORK.search(text) or re.search(r"in getaddrinfo\n(\s.*\n)*OSError", rank.traceback or ""):
        yield MissingResource(kind="network", name="")
    if _COMPILER.search(text):
        yield MissingResource(kind="compiler", name="compiler")
    yield from (MissingResource(kind="library", name=name) for name in _LIBRARY.findall(text))
    programs = [first or second for first, second in _SHELL_PROGRAM.findall(text)]
    programs += _STARTED_PROGRAM.findall(rank.traceback or "")
    # Libraries look for much that they do without, so one of these counts only if the failure names it.
    looked_for = [
        replace(want, name=re.sub(r"^(/usr(/local)?)?/s?bin/", "", want.name))
        for want in rank.wants
        if want.kind in ("program", "library")
    ]
    named = [want for want in looked_for if "/" not in want.name and _is_named(want, text)]
    for want in (*(MissingResource(kind="program", name=name) for name in programs), *named):
        yield replace(want, kind="compiler") if want.name in _COMPILERS else want


def _is_the_point(want: MissingResource, without: Collection[str]) -> bool:
    def stem(name: str) -> str:
        return re.sub(r"^lib|\.so[\d.]*$", "", name.strip().lower())

    return bool({want.kind, stem(want.name)}.intersection(map(stem, without)))


def lack(run: Run, without: Collection[str] = ()) -> MissingResource | None:
    """Return what a run that was not clean went without, unless the recipe is about that very lack."""
    wants = (want for rank in run.ranks for want in _wanted_by(rank, run.unserved))
    return next((want for want in wants if not _is_the_point(want, without)), None)


def absent_server(run: Run) -> int | None:
    """Return the port of a well-known server that refused the run's connection."""
    ports = [want.name for rank in run.ranks for want in rank.wants if want.kind == "port"]
    for text in map(_failure_text, run.ranks):
        if re.search("refused|connect call failed|can't connect", text, re.I):
            ports += re.findall(r"\b\d{4,5}\b", text)
    return next((int(port) for port in ports if port.isdecimal() and int(port) in PORTS), None)


def in_words(want: MissingResource) -> str:
    name = one_line(want.name, 100)
    if want.kind == "network" and want.name.startswith(("hub: ", "url: ")):
        return f"it wanted what is not among the recipe's inputs. Add `inputs: [{{{one_line(want.name)}}}]`"
    if want.kind == "network":
        wanted = f"it wanted the network ({name})" if name else "it wanted the network"
        advice = "`inputs` supplies a file or a model; if the lack is the point, `without: [network]`"
        return f"{wanted}, and a run has none. {advice}"
    if want.kind == "compiler":
        return "it wanted a compiler. Add `system: [compiler]`; if the lack is the point, `without: [compiler]`"
    package = supplier(want.name)
    line = f"`system: [{package}]`" if package else "the conda-forge package that has it under `system`"
    return f"it wanted the {want.kind} {name}. Add {line}; if the lack is the point, `without: [{name}]`"


def server_in_words(port: int) -> str:
    service = {5432: "postgres", 6379: "redis"}.get(port, f"{{command: [...], port: {port}}}")
    return f"it wanted a {PORTS[port]} server on port {port}. `services: [{service}]` starts one"
