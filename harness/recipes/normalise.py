"""The values of a recipe as people type them, each turned into its one spelling. Bad ones raise ValueError."""

import posixpath
import re
from contextlib import suppress
from datetime import date
from urllib.parse import urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base.model.python import AUTO, OLDEST_MINOR
from harness.base.model.trial import Probe
from harness.base.text import listed

from .launchers import LAUNCHERS
from .services import SERVERS

MOST_RANKS = 64
_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
# Linux's signals, since the probe runs there whatever the host is.
_SIGNALS = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG "
    "XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)


def package(text: str) -> str:
    found = re.fullmatch(rf"({_NAME})\s*(?:\[\s*({_NAME}(?:\s*,\s*{_NAME})*)\s*\])?", text.strip())
    if not found:
        raise ValueError(f'"{text}" is not a package name; write "name: version" or "name[extra]: version"')
    extras = sorted({canonicalize_name(extra.strip()) for extra in (found[2] or "").split(",") if extra})
    return canonicalize_name(found[1]) + (f"[{','.join(extras)}]" if extras else "")


def bare(name: str) -> str:
    """Return a package without its extras."""
    return name.partition("[")[0]


def versions(text: str) -> str:
    """Spell what is wanted of a package as one of "latest", "*", a version such as "1.2", or a range such as
    ">=1.2".
    """
    text = text.strip()
    if text.lower() in ("latest", "*"):
        return text.lower()
    with suppress(InvalidVersion):
        return str(Version(text.removeprefix("==")))
    # Arbitrary equality would carry any text to the resolver.
    if text and "===" not in text:
        with suppress(InvalidSpecifier):
            if ranges := SpecifierSet("==" + text if re.fullmatch(r"[\d.]+\.\*", text) else text):
                return "".join(str(ranges).split())
    several = "; several versions go in a list, as in [1.0, 1.1]" if "," in text else ""
    raise ValueError(f'"{text}" is not a version, a PEP 440 range such as ">=1.2,<2", or latest{several}')


def is_exact(spelled: str) -> bool:
    return spelled[0].isdigit()


def python(text: str) -> str:
    word = text.strip().lower()
    found = re.fullmatch(
        r"(?:python\s*|py)?(3\.([1-9][0-9]?)(?:\.(?:0|[1-9][0-9]?)(?:(?:a|b|rc)[0-9]{1,2})?)?(t?))", word
    )
    if word == AUTO:
        return word
    if not found or int(found[2]) < (13 if found[3] else OLDEST_MINOR):
        raise ValueError(
            f'"{text}" is not auto, or a version of Python from 3.7 on such as 3.12, 3.11.2, 3.15.0rc1 or 3.14t'
        )
    return found[1]


def system_package(text: str) -> str:
    found = re.fullmatch(r"([a-z0-9_][a-z0-9_.+-]*)\s*(?:(=|==|[<>]=?)\s*([0-9][0-9a-z.*]*))?", text.strip().lower())
    if not found:
        raise ValueError(f'"{text}" is not a conda-forge package, such as ffmpeg or ffmpeg=6')
    if found[1] == "python":
        raise ValueError("the key `python` chooses the Python")
    return "".join(filter(None, found.groups()))


def launcher(text: str) -> str:
    found = re.fullmatch(r"([a-z]+)(?::([0-9]{1,6}))?", "".join(text.split()).lower())
    if not found or found[1] not in LAUNCHERS or bool(found[2]) != LAUNCHERS[found[1]].TAKES_RANKS:
        known = [f"{name}:N" if one.TAKES_RANKS else name for name, one in LAUNCHERS.items()]
        raise ValueError(f'"{text}" is not a launcher; use {listed(known, "or")}')
    if not found[2]:
        return found[1]
    if not 1 <= int(found[2]) <= MOST_RANKS:
        raise ValueError(f"a launcher starts 1 to {MOST_RANKS} ranks, not {found[2]}")
    return f"{found[1]}:{int(found[2])}"


def variant(text: str) -> str:
    if text.strip().lower() not in ("cpu", "cuda"):
        raise ValueError(f'"{text}" is not a variant; use cpu or cuda')
    return text.strip().lower()


def as_of(text: str) -> str:
    word = text.strip().lower()
    if word in ("release", "latest"):
        return word
    with suppress(ValueError):
        return date.fromisoformat(word).isoformat()
    raise ValueError(f'"{text}" is not release, latest or a date such as 2024-03-31')


def signal(text: str) -> str:
    names, word = _SIGNALS.split(), text.strip().upper().removeprefix("SIG")
    word = {str(number): name for number, name in enumerate(names, 1)}.get(word, word)
    if word not in names:
        raise ValueError(f'"{text}" is not a signal, such as SIGSEGV')
    return "SIG" + word


def class_name(text: str) -> str:
    if not all(part.isidentifier() for part in text.strip().split(".")):
        raise ValueError(f'"{text}" is not the name of a class; its text goes under "message"')
    return text.strip()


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
    name = posixpath.normpath(text.strip().replace("\\", "/"))
    if not text.strip() or name.split("/")[0] in ("", "..") or re.match(r"~|[A-Za-z]:", name):
        raise ValueError(f'"{text}" is outside the recipe\'s folder')
    if not name.isprintable() or name.startswith("-"):
        raise ValueError(f'the file name "{text}" starts with a dash or holds a control character')
    return name


def probe(text: str) -> Probe:
    if text.strip().endswith(".sh"):
        return Probe(file=path(text), kind="shell")
    found = re.fullmatch(r"(.+?\.py)(?:\s*(::?)\s*(.+))?", text.strip())
    if not found or (found[2] == ":" and not found[3].isidentifier()):
        raise ValueError(f'"{text}" is not a probe; use file.py, file.py:function, file.py::test_name or file.sh')
    file = path(found[1])
    if not found[2]:
        return Probe(file=file, kind="script")
    return Probe(file=file, kind="function" if found[2] == ":" else "test", name=found[3])


SERVICE_NAMES = {"postgresql": "postgres", **{name: name for name in SERVERS}}


def service(text: str) -> str:
    if text.strip().lower() not in SERVICE_NAMES:
        raise ValueError(f'"{text}" is not {listed(SERVERS, "or")}; give another server as {{command: [...], port: N}}')
    return SERVICE_NAMES[text.strip().lower()]


def hub_name(text: str) -> str:
    if not re.fullmatch(r"(datasets/)?(\w[\w.-]*/)?\w[\w.-]*", text.strip(), re.A) or ".." in text:
        raise ValueError(f'"{text}" is not a name on the Hub, such as openai-community/gpt2 or datasets/OWNER/NAME')
    return text.strip()


def revision(text: str) -> str:
    if not re.fullmatch(r"\w[\w./-]*", text.strip(), re.A) or ".." in text:
        raise ValueError(f'"{text}" is not a branch, tag or commit')
    return text.strip()


def url(text: str) -> str:
    address = text.strip().partition("#")[0]
    parts = urlsplit(address)
    if (
        parts.scheme not in ("http", "https")
        or not re.fullmatch(r"[\w.:-]+", parts.hostname or "", re.A)
        or parts.port == 0
    ):
        raise ValueError(f'"{text}" is not an http or https address')
    if "@" in parts.netloc or "\\" in address or not address.isprintable():
        raise ValueError("an address may hold no user, password, backslash or control character")
    return address


def lines(text: str) -> str:
    if not re.search(r"(?m)^(?!\.\.\.$).*\S", text):
        raise ValueError("it has no line to look for")
    return text
