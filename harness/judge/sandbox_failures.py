"""Recognise a run that failed because the sandbox has no network, or lacks a library, a program or a compiler.

Such a failure is never the bug, unless the recipe says so with `without`.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from harness.base.model.observation import MissingResource, ObservedError, Rank, Run
from harness.base.text import one_line

from .conda_packages import library_stem, package_providing

_NETWORK_ERROR = re.compile(
    r"Temporary failure in name resolution|Name or service not known|Network is unreachable|Could not resolve host"
    r"|unable to resolve host|failed to lookup address information|DNS resolution failed|Could not contact DNS servers"
)
# A traceback that ends in socket.getaddrinfo.
_FAILED_LOOKUP = re.compile(r"in getaddrinfo\n(\s.*\n)*OSError")
# Words in the error of a library that caught a failed look-up and then gave up: "could not download the model".
_NETWORK_WORDS = re.compile(
    r"(?i)connect|offline|download|network|internet|unreachable|gaierror|\bfetch|\burl|https?://|proxy|\b403\b|retr[yi]"
)
_NO_COMPILER = re.compile(
    r"No working C\+\+ compiler|Failed to find C compiler|[Nn]o (?:C|C\+\+) compiler"
    r"|(?:execute|command) '(?:gcc|g\+\+|cc)'(?: failed)?: No such file"
)
_NO_LIBRARY = re.compile(r"([\w.+-]+\.so[\d.]*): cannot open shared object file")
_NO_PROGRAM_IN_SHELL = re.compile(
    r"(?m)(?:sh|\.sh): (?:line )?(?:\d+: )?([\w.+-]+): (?:command )?not found"  # sh: 1: dot: not found
    r"|env: \W?([\w.+-]+)\W?: No such file"  # env: 'node': No such file or directory
)
# A traceback of subprocess or os.execvp that ends with: FileNotFoundError: [Errno 2] No such file ...: 'git'
_NO_PROGRAM_IN_PYTHON = re.compile(
    r"in (?:_execute_child|_execvpe)\n(?:\s.*\n)*FileNotFoundError: .*: b?'(?:/usr|/usr/local)?(?:/s?bin/)?([^/']+)'"
)
# /bin/, /usr/sbin/, /usr/local/bin/ and the like.
_SYSTEM_BIN_FOLDER = re.compile(r"^(/usr(/local)?)?/s?bin/")
_ABSENCE_WORDS = re.compile(
    r"(?i)not (be )?(found|installed|available)|missing|install|find|unable|no such|requir|load"
)
_CONNECTION_REFUSED = re.compile(r"(?i)refused|connect call failed|can't connect")
_COMPILERS = {"cc", "c++", "gcc", "g++", "clang", "clang++"}

SERVER_BY_PORT = {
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
# The servers that a recipe can start by name.
_SERVICE_BY_PORT = {5432: "postgres", 6379: "redis"}


def find_missing_resource(run: Run, without: Collection[str] = ()) -> MissingResource | None:
    """Return the missing resource that made a run fail, unless the recipe lists it under `without`."""
    intended = {_comparable_name(name) for name in without}
    for rank in run.ranks:
        for resource in _missing_resources(rank, run.unserved):
            if resource.kind not in intended and _comparable_name(resource.name) not in intended:
                return resource
    return None


def _comparable_name(name: str) -> str:
    return library_stem(name.strip().lower())


def _all_errors(rank: Rank) -> tuple[ObservedError, ...]:
    return (*rank.exceptions, *rank.hidden_causes, *rank.strays)


def _failure_text(rank: Rank) -> str:
    """Return the messages that explain how a rank ended.

    Its output counts only if no exception explains it. Beside an exception, stderr may hold a library's unrelated
    messages.
    """
    errors = _all_errors(rank)
    texts = [error.message for error in errors]
    if all(error.type.endswith(("CalledProcessError", "SystemExit")) for error in errors):
        texts += [rank.stderr, rank.stdout]
    return "\n".join(texts)


def _missing_resources(rank: Rank, unserved: Sequence[str]) -> Iterator[MissingResource]:
    """Yield what the rank's failure may go back to, the best explanation first.

    `unserved` is what the run asked the input server for, and the recipe does not list.
    """
    text = _failure_text(rank)
    lookups = [MissingResource(kind="network", name=name) for name in unserved]
    lookups += [resource for resource in rank.wants if resource.kind == "network"]
    for lookup in lookups:
        if _is_caused_by_lookup(rank, lookup):
            yield lookup
    if _NETWORK_ERROR.search(text) or _FAILED_LOOKUP.search(rank.traceback or ""):
        yield MissingResource(kind="network", name="")
    if _NO_COMPILER.search(text):
        yield MissingResource(kind="compiler", name="compiler")
    for library in _NO_LIBRARY.findall(text):
        yield MissingResource(kind="library", name=library)
    for resource in _programs_not_found(rank, text) + _searches_named_in_failure(rank, text):
        if resource.name in _COMPILERS:
            yield replace(resource, kind="compiler")
        else:
            yield resource


def _is_caused_by_lookup(rank: Rank, lookup: MissingResource) -> bool:
    """Say whether the rank failed or hangs because of a look-up. A library may have recovered from it."""
    if rank.outcome == "running":
        return lookup.again or any(_NETWORK_WORDS.search(stack.text) for stack in rank.stacks)
    class_names = [error.name for error in _all_errors(rank)]
    text = " ".join([_failure_text(rank), *class_names])
    return lookup.name in text or bool(_NETWORK_WORDS.search(text) or _NETWORK_ERROR.search(text))


def _programs_not_found(rank: Rank, failure_text: str) -> list[MissingResource]:
    names = [by_shell or by_env for by_shell, by_env in _NO_PROGRAM_IN_SHELL.findall(failure_text)]
    names += _NO_PROGRAM_IN_PYTHON.findall(rank.traceback or "")
    return [MissingResource(kind="program", name=name) for name in names]


def _searches_named_in_failure(rank: Rank, failure_text: str) -> list[MissingResource]:
    """Return the programs and libraries that the rank did not find, if its failure names them.

    Libraries look for much that they do not need, so a failed search alone explains nothing.
    """
    named = []
    for searched in rank.wants:
        if searched.kind not in ("program", "library"):
            continue
        resource = replace(searched, name=_SYSTEM_BIN_FOLDER.sub("", searched.name))
        if "/" not in resource.name and _is_reported_absent(resource, failure_text):
            named.append(resource)
    return named


def _is_reported_absent(resource: MissingResource, text: str) -> bool:
    """Say whether a line of the text names the resource, with words such as "not found"."""
    name = resource.name
    if resource.kind == "library":
        name = library_stem(name)
    # The name as a whole word, and not as part of a path.
    pattern = rf"(?<![\w/-])(lib)?{re.escape(name)}(?![\w-])"
    if name == "file":
        # Python's own `platform` looks for this program, and the word is in many errors. It counts only in quotes.
        pattern = "'file'"
    return any(re.search(pattern, line, re.IGNORECASE) and _ABSENCE_WORDS.search(line) for line in text.splitlines())


def refused_server_port(run: Run) -> int | None:
    """Return the port of a well-known server that refused the run's connection."""
    numbers = [resource.name for rank in run.ranks for resource in rank.wants if resource.kind == "port"]
    for rank in run.ranks:
        text = _failure_text(rank)
        if _CONNECTION_REFUSED.search(text):
            numbers += re.findall(r"\b\d{4,5}\b", text)
    for number in numbers:
        if number.isdecimal() and int(number) in SERVER_BY_PORT:
            return int(number)
    return None


def describe_missing_resource(resource: MissingResource) -> str:
    """Say what was missing, and which key of the recipe supplies it."""
    name = one_line(resource.name, 100)
    if resource.kind == "network" and resource.name.startswith(("hub: ", "url: ")):
        addition = f"`inputs: [{{{one_line(resource.name)}}}]`"
        return f"it asked for something that is not among the recipe's inputs. Add {addition}"
    if resource.kind == "network":
        network = f"the network ({name})" if name else "the network"
        advice = "List a file or a model under `inputs`; if the bug is about being offline, add `without: [network]`"
        return f"it tried to use {network}, which is not available in the sandbox. {advice}"
    if resource.kind == "compiler":
        advice = "Add `system: [compiler]`; if the bug is about its absence, add `without: [compiler]`"
        return f"it could not find a compiler. {advice}"
    addition = "the conda-forge package that has it under `system`"
    package = package_providing(resource.name)
    if package:
        addition = f"`system: [{package}]`"
    advice = f"Add {addition}; if the bug is about its absence, add `without: [{name}]`"
    return f"it could not find the {resource.kind} {name}. {advice}"


def describe_missing_server(port: int) -> str:
    """Say which server was missing, and how a recipe starts it."""
    service = _SERVICE_BY_PORT.get(port, f"{{command: [...], port: {port}}}")
    return f"it could not connect to a {SERVER_BY_PORT[port]} server on port {port}. `services: [{service}]` starts one"
