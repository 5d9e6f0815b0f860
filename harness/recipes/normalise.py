"""Turn each value of a recipe, as people type it, into its normal form.

A function is named after the value that it reads, and raises ValueError for a bad one. For example,
`normalise.launcher("TorchRun: 2")` returns "torchrun:2".
"""

import posixpath
import re
from contextlib import suppress
from datetime import date
from urllib.parse import SplitResult, urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base.model.cell import VARIANTS
from harness.base.model.python import AUTO, OLDEST_MINOR
from harness.base.model.trial import Probe
from harness.base.text import listed

from .launchers import LAUNCHERS
from .services import SERVERS

# Each name that a recipe may use for a server, with its key in `SERVERS`.
SERVICE_NAMES = {"postgresql": "postgres", **{name: name for name in SERVERS}}

_MAX_RANKS = 64
_OLDEST_FREE_THREADED_MINOR = 13

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
# `requests` or `requests[socks, security]`
_PACKAGE = re.compile(rf"(?P<name>{_NAME})\s*(?:\[\s*(?P<extras>{_NAME}(?:\s*,\s*{_NAME})*)\s*\])?")
# `1.2.*`
_WILDCARD_VERSION = re.compile(r"[\d.]+\.\*")
# `3.12`, `python 3.11.2`, `py3.15.0rc1` or `3.14t`
_PYTHON = re.compile(
    r"(?:python\s*|py)?"
    r"(?P<version>3\.(?P<minor>[1-9][0-9]?)(?:\.(?:0|[1-9][0-9]?)(?:(?:a|b|rc)[0-9]{1,2})?)?(?P<free_threaded>t?))"
)
# `ffmpeg`, `ffmpeg=6` or `ffmpeg >= 6.1`
_CONDA_PACKAGE = re.compile(r"([a-z0-9_][a-z0-9_.+-]*)\s*(?:(=|==|[<>]=?)\s*([0-9][0-9a-z.*]*))?")
# `python` or `torchrun:2`
_LAUNCHER = re.compile(r"(?P<name>[a-z]+)(?::(?P<ranks>[0-9]{1,6}))?")
# `bug.py`, `bug.py:function` or `test_bug.py::test_name`
_PYTHON_PROBE = re.compile(r"(?P<file>.+?\.py)(?:\s*(?P<separator>::?)\s*(?P<name>.+))?")
# `gpt2`, `openai-community/gpt2` or `datasets/OWNER/NAME`
_HUB_NAME = re.compile(r"(datasets/)?(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# The start of `~/file` or `C:/file`.
_HOME_OR_DRIVE = re.compile(r"~|[A-Za-z]:")
# A line that is neither blank nor the wildcard `...`.
_LITERAL_LINE = re.compile(r"(?m)^(?!\.\.\.$).*\S")

# Linux's signals in the order of their numbers. The probe runs on Linux, whatever the host is.
_SIGNALS = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG "
    "XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
_SIGNAL_BY_NUMBER = {str(number): name for number, name in enumerate(_SIGNALS.split(), 1)}


def package(text: str) -> str:
    match = _PACKAGE.fullmatch(text.strip())
    if not match:
        raise ValueError(f'"{text}" is not a package name; write "name: version" or "name[extra]: version"')
    name = canonicalize_name(match["name"])
    if not match["extras"]:
        return name
    extras = sorted({canonicalize_name(extra.strip()) for extra in match["extras"].split(",")})
    return f"{name}[{','.join(extras)}]"


def without_extras(name: str) -> str:
    """Return a package's name without its extras."""
    return name.partition("[")[0]


def versions(text: str) -> str:
    """Return "latest", "*", a version such as "1.2", or a range such as ">=1.2"."""
    text = text.strip()
    if text.lower() in ("latest", "*"):
        return text.lower()
    with suppress(InvalidVersion):
        return str(Version(text.removeprefix("==")))
    # PEP 440's arbitrary equality (`===`) would pass any text on to the resolver.
    if text and "===" not in text:
        specifiers = "==" + text if _WILDCARD_VERSION.fullmatch(text) else text
        with suppress(InvalidSpecifier):
            version_range = SpecifierSet(specifiers)
            if version_range:
                return "".join(str(version_range).split())
    message = f'"{text}" is not a version, a PEP 440 range such as ">=1.2,<2", or latest'
    if "," in text:
        message += "; several versions go in a list, as in [1.0, 1.1]"
    raise ValueError(message)


def is_exact(normalised: str) -> bool:
    """Say whether a result of `versions` is a single version."""
    return normalised[0].isdigit()


def python(text: str) -> str:
    word = text.strip().lower()
    if word == AUTO:
        return word
    match = _PYTHON.fullmatch(word)
    if match:
        oldest_minor = _OLDEST_FREE_THREADED_MINOR if match["free_threaded"] else OLDEST_MINOR
        if int(match["minor"]) >= oldest_minor:
            return match["version"]
    raise ValueError(
        f'"{text}" is not a supported Python; '
        "use auto, or a version from 3.7 on, such as 3.12, 3.11.2, 3.15.0rc1 or 3.14t"
    )


def system_package(text: str) -> str:
    match = _CONDA_PACKAGE.fullmatch(text.strip().lower())
    if not match:
        raise ValueError(f'"{text}" is not a conda-forge package, such as ffmpeg or ffmpeg=6')
    name, operator, version = match.groups(default="")
    if name == "python":
        raise ValueError("Python cannot be a system package; choose its version with the key `python`")
    return name + operator + version


def _launcher_forms() -> list[str]:
    forms = []
    for name, module in LAUNCHERS.items():
        if module.TAKES_RANKS:
            forms.append(f"{name}:N")
        else:
            forms.append(name)
    return forms


def launcher(text: str) -> str:
    match = _LAUNCHER.fullmatch("".join(text.split()).lower())
    if not match or match["name"] not in LAUNCHERS or bool(match["ranks"]) != LAUNCHERS[match["name"]].TAKES_RANKS:
        raise ValueError(f'"{text}" is not a launcher; use {listed(_launcher_forms(), "or")}')
    name, ranks = match.groups()
    if not ranks:
        return name
    if not 1 <= int(ranks) <= _MAX_RANKS:
        raise ValueError(f"a launcher starts 1 to {_MAX_RANKS} ranks, not {ranks}")
    return f"{name}:{int(ranks)}"


def variant(text: str) -> str:
    word = text.strip().lower()
    if word not in VARIANTS:
        raise ValueError(f'"{text}" is not a variant; use {listed(VARIANTS, "or")}')
    return word


def as_of(text: str) -> str:
    word = text.strip().lower()
    if word in ("release", "latest"):
        return word
    with suppress(ValueError):
        return date.fromisoformat(word).isoformat()
    raise ValueError(f'"{text}" is not release, latest or a date such as 2024-03-31')


def signal(text: str) -> str:
    """Return "SIGSEGV" for that name, for "segv" and for "11"."""
    word = text.strip().upper().removeprefix("SIG")
    name = _SIGNAL_BY_NUMBER.get(word, word)
    if name not in _SIGNAL_BY_NUMBER.values():
        raise ValueError(f'"{text}" is not a signal, such as SIGSEGV')
    return "SIG" + name


def class_name(text: str) -> str:
    name = text.strip()
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f'"{text}" is not a class name, such as ValueError; put the error\'s text under "message"')
    return name


def pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError(f'"{text}" is not the name of an environment variable')
    return text


def path(text: str) -> str:
    """Return a path within the recipe's folder. A recipe written on Windows may use backslashes."""
    name = posixpath.normpath(text.strip().replace("\\", "/"))
    is_absolute_or_above = name.split("/")[0] in ("", "..")
    if not text.strip() or is_absolute_or_above or _HOME_OR_DRIVE.match(name):
        raise ValueError(f'"{text}" is outside the recipe\'s folder')
    if not name.isprintable() or name.startswith("-"):
        raise ValueError(f'the file name "{text}" starts with a dash or contains a control character')
    return name


def probe(text: str) -> Probe:
    if text.strip().endswith(".sh"):
        return Probe(file=path(text), kind="shell")
    match = _PYTHON_PROBE.fullmatch(text.strip())
    if not match or (match["separator"] == ":" and not match["name"].isidentifier()):
        raise ValueError(f'"{text}" is not a probe; use file.py, file.py:function, file.py::test_name or file.sh')
    file = path(match["file"])
    if match["separator"] == ":":
        return Probe(file=file, kind="function", name=match["name"])
    if match["separator"] == "::":
        return Probe(file=file, kind="test", name=match["name"])
    return Probe(file=file, kind="script")


def service(text: str) -> str:
    word = text.strip().lower()
    if word not in SERVICE_NAMES:
        raise ValueError(f'"{text}" is not {listed(SERVERS, "or")}; give another server as {{command: [...], port: N}}')
    return SERVICE_NAMES[word]


def hub_name(text: str) -> str:
    name = text.strip()
    if not _HUB_NAME.fullmatch(name) or ".." in name:
        raise ValueError(f'"{text}" is not a name on the Hub, such as openai-community/gpt2 or datasets/OWNER/NAME')
    return name


def revision(text: str) -> str:
    name = text.strip()
    if not re.fullmatch(r"\w[\w./-]*", name, re.ASCII) or ".." in name:
        raise ValueError(f'"{text}" is not a branch, tag or commit')
    return name


def _has_valid_host(parts: SplitResult) -> bool:
    if not re.fullmatch(r"[\w.:-]+", parts.hostname or "", re.ASCII):
        return False
    # Reading the port raises ValueError if it is not a number up to 65535.
    return parts.port != 0


def url(text: str) -> str:
    address = text.strip().partition("#")[0]
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not _has_valid_host(parts):
        raise ValueError(f'"{text}" is not an http or https address')
    if "@" in parts.netloc or "\\" in address or not address.isprintable():
        raise ValueError("an address must not contain a user name, password, backslash or control character")
    return address


def lines(text: str) -> str:
    """Check printed lines to look for. Without a literal line, they would match any output."""
    if not _LITERAL_LINE.search(text):
        raise ValueError("it has no line to look for; give at least one line that is not blank or `...`")
    return text
