"""What a draft turns out to need: packages, system packages, services and inputs. Pure."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from harness.base.model.observation import ObservedError, Run
from harness.judge import sandbox_failures
from harness.judge.conda_packages import supplier
from harness.recipes.services import SERVERS

from .draft import Draft
from .modules import distributions

_FROM_THE_HUB = re.compile(
    r"""\b(from_pretrained|hf_hub_download|snapshot_download|SentenceTransformer|load_dataset"""
    r"""|model=(?=['"][\w.-]+/))\(?\s*"""
    r"""(?:(?:repo_id|path|pretrained_model_name_or_path)=)?(?:['"]([\w.-]+(?:/[\w.-]+)?)['"]|(\w+))"""
)
_ASKS_FOR_MODULE = re.compile(
    r"(?:Missing optional dependency|No module named) '(\w+)'|requires (?:the )?\W?(\w+)\W? (?:[Pp]ython )?package"
)
_FILE_FORMATS = ("arrow", "audiofolder", "csv", "imagefolder", "json", "pandas", "parquet", "text")


def hub_inputs(code: str) -> list[dict[str, str]]:
    """Return the repositories that a script names in so many words."""
    texts = dict(re.findall(r"""(?m)^\s*(\w+)\s*=\s*['"]([\w.-]+(?:/[\w.-]+)?)['"]""", code))
    names = []
    for call, literal, variable in _FROM_THE_HUB.findall(code):
        name = literal or texts.get(variable, "")
        saved = re.search(rf"""save_\w+\(\s*(['"]{re.escape(name)}|{variable or name}\b)""", code)
        # Other packages have a `load_dataset` too.
        is_of_the_hub = call != "load_dataset" or re.search(r"\bdatasets\b", code)
        if re.match(r"\w", name) and name not in _FILE_FORMATS and is_of_the_hub and not saved:
            names.append(f"datasets/{name}" if call == "load_dataset" else name)
    return [{"hub": name} for name in dict.fromkeys(names)]


def supplied(draft: Draft, run: Run) -> Draft:
    """Return the draft with the server, system package or input that the run lacked, if one can be added."""
    if port := sandbox_failures.absent_server(run):
        names = (name for name, server in SERVERS.items() if port == server.PORT)
        return replace(draft, services=tuple(dict.fromkeys([*draft.services, *names])))
    if not (want := sandbox_failures.lack(run)):
        return draft
    if want.kind != "network":
        packages = "compiler" if want.kind == "compiler" else supplier(want.name) or ""
        return replace(draft, system=tuple(dict.fromkeys([*draft.system, *filter(None, packages.split(", "))])))
    if want.name.startswith("hub: "):
        inputs = [dict(part.split(": ", 1) for part in want.name.split(", ") if ": " in part)]
    else:
        site = urlsplit(want.name.removeprefix("url: ")).hostname or want.name
        addresses = re.findall(r"""https?://[^\s'"{}\[\]]+""", draft.probe.decode(errors="replace"))
        inputs = [{"url": url} for url in addresses if urlsplit(url).hostname == site]
    return replace(draft, inputs=(*draft.inputs, *(one for one in inputs if one not in draft.inputs)))


def _errors(run: Run) -> Iterator[ObservedError]:
    for rank in run.ranks:
        yield from (*filter(None, (one.error for one in rank.statements)), *rank.exceptions, *rank.strays)


def advised_packages(run: Run) -> list[str]:
    """Return the packages that the run's own errors say to install, if they are in our table."""
    said = " ".join(seen.message for seen in _errors(run))
    names = map(canonicalize_name, re.findall(r"pip install ['\"`]?([\w-]+)(?![\w\[-])", said))
    return [name for name in names if name in distributions().values()]


def missing_modules(run: Run) -> list[str]:
    optional = ["".join(found) for found in _ASKS_FOR_MODULE.findall(" ".join(seen.message for seen in _errors(run)))]
    return [*(seen.missing_module for seen in _errors(run) if seen.missing_module), *optional]
