"""Hide the values of --env in all that a container says, before any of it is shown or stored. Pure."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote

# A value such as "1" or "on" is no secret, and hiding it would garble every message.
_SHORTEST = 4
# pytest keeps this many characters at each end of a long value, so a piece of that length is hidden too.
_PIECE = 12
_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def _spellings(value: str) -> set[str]:
    secrets = [value, *_PASSWORD.findall(value)]
    spelled = ((secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(secret, safe="")) for secret in secrets)
    return {text for texts in spelled for text in texts if len(text) >= _SHORTEST}


class Secrets:
    """Replaces each value with its variable's name, as in `$API_TOKEN`."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._patterns = {}
        for name, value in variables.items():
            choices = set()
            for text in _spellings(value):
                if len(text) < _PIECE:
                    choices.add(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])")
                choices |= {re.escape(text[start : start + _PIECE]) for start in range(len(text) - _PIECE + 1)}
            if choices:
                self._patterns[name] = re.compile(f"(?=({'|'.join(sorted(choices))}))")

    def hide(self, text: str) -> str:
        found = ((*match.span(1), name) for name, pattern in self._patterns.items() for match in pattern.finditer(text))
        parts = []
        hidden_until = 0
        for start, end, name in sorted(found):
            if start >= hidden_until:
                parts += [text[hidden_until:start], f"${name}"]
            hidden_until = max(hidden_until, end)
        return "".join(parts) + text[hidden_until:]
