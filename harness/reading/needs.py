"""The keys that a drafted recipe turns out to need: packages, system packages, services and inputs. Pure."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from ..judge import withheld
from ..judge.suppliers import supplier
from ..model.observation import Run
from ..services import SERVERS
from .modules import distributions

_FROM_THE_HUB = re.compile(
    r"""\b(from_pretrained|hf_hub_download|snapshot_download|SentenceTransformer|load_dataset|model=(?=['"][\w.-]+/))\(?\s*"""
    r"""(?:(?:repo_id|path|pretrained_model_name_or_path)=)?(?:['"]([\w.-]+(?:/[\w.-]+)?)['"]|(\w+))"""
)
_FILE_FORMATS = ("arrow", "audiofolder", "csv", "imagefolder", "json", "pandas", "parquet", "text")


def hub_inputs(code: str) -> list[dict[str, str]]:
    """The repositories that a script names in so many words."""
    texts = dict(re.findall(r"""(?m)^\s*(\w+)\s*=\s*['"]([\w.-]+(?:/[\w.-]+)?)['"]""", code))
    names = []
    for call, literal, variable in _FROM_THE_HUB.findall(code):
        name = literal or texts.get(variable, "")
        saved = re.search(rf"""save_\w+\(\s*(['"]{re.escape(name)}|{variable or name}\b)""", code)
        if re.match(r"\w", name) and name not in _FILE_FORMATS and not saved:
            names.append(f"datasets/{name}" if call == "load_dataset" else name)
    return [{"hub": name} for name in dict.fromkeys(names)]


def needed_by(run: Run, code: str) -> tuple[str, list[Any]] | None:
    """A key, and the items that would supply what the run lacked."""
    if port := withheld.absent_server(run):
        return next((("services", [name]) for name, server in SERVERS.items() if port == server.PORT), None)
    if not (want := withheld.lack(run)):
        return None
    if want.kind != "network":
        packages = "compiler" if want.kind == "compiler" else supplier(want.name)
        return ("system", packages.split(", ")) if packages else None
    if want.name.startswith("hub: "):
        return "inputs", [dict(part.split(": ", 1) for part in want.name.split(", ") if ": " in part)]
    site = urlsplit(want.name.removeprefix("url: ")).hostname or want.name
    addresses = [url for url in re.findall(r"""https?://[^\s'"{}]+""", code) if urlsplit(url).hostname == site]
    return ("inputs", [{"url": url} for url in addresses]) if addresses else None


def advised_package(run: Run) -> str | None:
    """One that the run's own error says to install, if it is in our table."""
    said = " ".join(seen.message for rank in run.ranks for seen in rank.exceptions)
    names = map(canonicalize_name, re.findall(r"pip install ['\"`]?([\w-]+)(?![\w\[-])", said))
    return next((name for name in names if name in distributions().values()), None)


def missing_module(run: Run) -> str | None:
    said = " ".join(seen.message for rank in run.ranks for seen in (*rank.exceptions, *rank.strays))
    found = re.search(r"No module named '(\w+)'|Missing optional dependency '(\w+)'", said)
    return found[1] or found[2] if found else None


def missing_file(run: Run) -> str | None:
    for seen in (seen for rank in run.ranks for seen in rank.exceptions if seen.type == "FileNotFoundError"):
        return next(iter(re.findall(r"'([^']+)'", seen.message)), seen.message)
    return None


def unfounded_import(run: Run, notes: Sequence[str]) -> str | None:
    """A name whose import we added, as the notes say, and which the package turns out not to have."""
    said = " ".join(seen.message for rank in run.ranks for seen in rank.exceptions)
    found = re.search(r"cannot import name '(\w+)'", said)
    return found[1] if found and any(f"import {found[1]}`" in note for note in notes) else None
