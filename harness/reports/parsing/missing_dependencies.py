"""Find what a draft needs: packages, system packages, services and inputs. Nothing here runs or fetches anything."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from harness.base.model.observation import MissingResource, ObservedError, Run
from harness.judge import sandbox_failures
from harness.judge.conda_packages import package_providing
from harness.recipes.services import SERVERS

from .draft import Draft
from .modules import distributions

# `from_pretrained("org/model")`, `load_dataset(path=NAME)` or `pipeline(model="org/model")`.
# The groups are the call, and its argument as a string or as a variable.
_HUB_DOWNLOAD = re.compile(
    r"""\b(from_pretrained|hf_hub_download|snapshot_download|SentenceTransformer|load_dataset"""
    r"""|model=(?=['"][\w.-]+/))\(?\s*"""
    r"""(?:(?:repo_id|path|pretrained_model_name_or_path)=)?(?:['"]([\w.-]+(?:/[\w.-]+)?)['"]|(\w+))"""
)
# `NAME = "org/model"`
_NAME_ASSIGNMENT = re.compile(r"""(?m)^\s*(\w+)\s*=\s*['"]([\w.-]+(?:/[\w.-]+)?)['"]""")
# `load_dataset("csv", ...)` reads local files.
_DATASET_FORMATS = ("arrow", "audiofolder", "csv", "imagefolder", "json", "pandas", "parquet", "text")
# "Missing optional dependency 'openpyxl'" or "requires the `lxml` package"
_ASKS_FOR_MODULE = re.compile(
    r"(?:Missing optional dependency|No module named) '(\w+)'|requires (?:the )?\W?(\w+)\W? (?:[Pp]ython )?package"
)
# "pip install lxml", but not "pip install widget[xml]"
_INSTALL_ADVICE = re.compile(r"pip install ['\"`]?([\w-]+)(?![\w\[-])")
_URL = re.compile(r"""https?://[^\s'"{}\[\]]+""")


def hub_inputs(code: str) -> list[dict[str, str]]:
    """Return a recipe's `inputs` for the Hugging Face repositories that a script names literally."""
    constants = dict(_NAME_ASSIGNMENT.findall(code))
    repositories = []
    for call, literal, variable in _HUB_DOWNLOAD.findall(code):
        name = literal or constants.get(variable, "")
        if not re.match(r"\w", name) or name in _DATASET_FORMATS:
            continue
        is_saved_by_the_script = re.search(rf"""save_\w+\(\s*(['"]{re.escape(name)}|{variable or name}\b)""", code)
        if is_saved_by_the_script:
            continue
        if call != "load_dataset":
            repositories.append(name)
        elif re.search(r"\bdatasets\b", code):
            # Other packages than `datasets` have a `load_dataset` too.
            repositories.append(f"datasets/{name}")
    return [{"hub": repository} for repository in dict.fromkeys(repositories)]


def _system_packages_for(missing: MissingResource) -> list[str]:
    if missing.kind == "compiler":
        return ["compiler"]
    packages = package_providing(missing.name) or ""
    return [package for package in packages.split(", ") if package]


def _inputs_for(missing: MissingResource, probe: bytes) -> list[dict[str, str]]:
    """Return the inputs that serve a failed network request: a Hub repository, or the probe's URLs on that host."""
    if missing.name.startswith("hub: "):
        # The name holds the keys of an input, as in "hub: org/model, revision: v2".
        pairs = [part.split(": ", 1) for part in missing.name.split(", ") if ": " in part]
        return [dict(pairs)]
    host = urlsplit(missing.name.removeprefix("url: ")).hostname or missing.name
    urls = _URL.findall(probe.decode(errors="replace"))
    return [{"url": url} for url in urls if urlsplit(url).hostname == host]


def with_missing_resource(draft: Draft, run: Run) -> Draft:
    """Return the draft with the server, system package or input that a run was missing, if one can be added."""
    port = sandbox_failures.refused_server_port(run)
    if port:
        servers = [name for name, server in SERVERS.items() if port == server.PORT]
        return replace(draft, services=tuple(dict.fromkeys([*draft.services, *servers])))
    missing = sandbox_failures.find_missing_resource(run)
    if not missing:
        return draft
    if missing.kind != "network":
        return replace(draft, system=tuple(dict.fromkeys([*draft.system, *_system_packages_for(missing)])))
    stand_ins = [keys["hub"] for keys in draft.inputs if keys.get("tiny")]
    new_inputs = [
        keys
        for keys in _inputs_for(missing, draft.probe)
        if keys not in draft.inputs and keys.get("hub") not in stand_ins
    ]
    return replace(draft, inputs=(*draft.inputs, *new_inputs))


def _errors_of(run: Run) -> Iterator[ObservedError]:
    for rank in run.ranks:
        yield from (statement.error for statement in rank.statements if statement.error)
        yield from rank.exceptions
        yield from rank.strays


def _error_messages(run: Run) -> str:
    return " ".join(error.message for error in _errors_of(run))


def advised_packages(run: Run) -> list[str]:
    """Return the packages that a run's errors say to install, if they are in distributions.txt."""
    packages = map(canonicalize_name, _INSTALL_ADVICE.findall(_error_messages(run)))
    return [package for package in packages if package in distributions().values()]


def missing_modules(run: Run) -> list[str]:
    """Return the modules that a run could not import, and then those that its error messages ask for."""
    not_importable = [error.missing_module for error in _errors_of(run) if error.missing_module]
    asked_for = [match[1] or match[2] for match in _ASKS_FOR_MODULE.finditer(_error_messages(run))]
    return [*not_importable, *asked_for]
