"""Find the configurations of accelerate and DeepSpeed that a report pastes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from harness.recipes.document import Document, ParseError
from harness.reports.parsing.parsed import ParsedReport

# The list that `accelerate env` and `transformers env` end with.
_SETTINGS_IN_ENV = re.compile(r"(?i)accelerate`? (?:default )?config(?: passed)?:\s*((?:[ \t]*- \w+: .*(?:\n|$))+)")
# These describe the reporter's machines. The harness starts all ranks in one container.
_MACHINE_KEYS = (
    *("num_processes", "num_machines", "machine_rank", "gpu_ids", "main_process_ip", "main_process_port"),
    *("rdzv_backend", "same_network", "enable_cpu_affinity"),
)
_DEEPSPEED_KEYS = {"zero_optimization", "train_batch_size", "train_micro_batch_size_per_gpu"}
_MAX_LENGTH = 20_000


def _texts_of(parsed: ParsedReport) -> Iterator[str]:
    for block in parsed.blocks:
        if parsed.is_by_reporter(block.post):
            yield block.text[:_MAX_LENGTH]


def _as_mapping(text: str) -> dict[str, Any]:
    """Read YAML or JSON. Return an empty mapping for any other text."""
    with suppress(ValueError, RecursionError):
        content = json.loads(text)
        return content if isinstance(content, dict) else {}
    with suppress(ParseError, yaml.YAMLError, ValueError):
        # This refuses what is nested too deep, or grows too large through its aliases.
        Document(text.encode())
        return dict(yaml.safe_load(text))
    return {}


def _settings_in_env(text: str) -> dict[str, Any]:
    listing = _SETTINGS_IN_ENV.search(text)
    if not listing:
        return {}
    lines = [line.strip().removeprefix("- ") for line in listing[1].splitlines()]
    # Nested settings are printed as Python's dictionaries, which YAML can read but for None.
    return _as_mapping(re.sub(r"\bNone\b", "null", "\n".join(lines)))


def accelerate_config(parsed: ParsedReport) -> dict[str, Any]:
    """Return the settings of a pasted config file, or else the default ones that `accelerate env` lists."""
    texts = [text for text in _texts_of(parsed) if "distributed_type" in text]
    for settings in (*map(_as_mapping, texts), *map(_settings_in_env, texts)):
        if isinstance(settings.get("distributed_type"), str):
            return settings
    return {}


def for_one_container(settings: dict[str, Any]) -> str:
    """Return an accelerate config file with these settings, without those of the reporter's machines."""
    kept = {str(key): setting for key, setting in settings.items() if key not in _MACHINE_KEYS}
    return json.dumps({"compute_environment": "LOCAL_MACHINE", **kept}, indent=2, default=str) + "\n"


def deepspeed_config(parsed: ParsedReport) -> str | None:
    """Return the text of a pasted DeepSpeed config file."""
    for text in _texts_of(parsed):
        if text.lstrip().startswith("{") and _DEEPSPEED_KEYS & _as_mapping(text).keys():
            return text
    return None
