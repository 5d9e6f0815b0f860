"""Hide the values of --env in all that a container says, before any of it is shown or stored. Pure."""

import json
import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, quote_plus, unquote

# A value such as "1" or "on" is no secret, and hiding it would garble every message.
_SHORTEST = 4
# pytest keeps this many characters at each end of a long value, so a piece of that length is hidden too.
_PIECE = 12
# A shorter value may be a part of any word, so it is hidden only where it stands alone or after an escape.
_LONGEST_WORD = 7
_START_OF_A_WORD = r"(?:(?<![^\W_])|(?<=\\.)|(?<=%..)|(?<=\\x..))"
_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def _spellings(value: str) -> set[str]:
    passwords = _PASSWORD.findall(value)
    spellings = set()
    for secret in (value, *passwords, *map(unquote, passwords)):
        as_bytes = repr(secret.encode(errors="replace"))[2:-1]
        spellings |= {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], as_bytes}
        spellings |= {quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")}
    return {text for text in spellings if len(text) >= _SHORTEST}


def _patterns(text: str) -> set[str]:
    if len(text) < _LONGEST_WORD:
        return {rf"{_START_OF_A_WORD}{re.escape(text)}(?![^\W_])"}
    return {re.escape(text[start : start + _PIECE]) for start in range(max(len(text) - _PIECE, 0) + 1)}


class Secrets:
    """Replaces each value with its variable's name, as in `$API_TOKEN`. One that is in a file's name is no secret."""

    def __init__(self, variables: Mapping[str, str], file_names: Collection[str] = ()) -> None:
        self._patterns = {}
        for name, value in variables.items():
            choices = {pattern for text in _spellings(value) for pattern in _patterns(text)}
            if choices and not any(value in file_name for file_name in file_names):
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
