"""Hide the values of --env in everything that comes from a container, before it is shown or stored. Pure."""

import json
import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, quote_plus, unquote

# A value such as "1" or "on" is no secret, and hiding it would garble every message.
_SHORTEST_SECRET = 4
# pytest keeps this many characters at each end of a long value, so any piece of that length is hidden too.
_PIECE_LENGTH = 12
# A shorter value may be a part of an ordinary word, so it is hidden only where it stands alone.
_SHORTEST_HIDDEN_ANYWHERE = 7
# After no letter or digit, or after an escape such as "\n", "%3A" or "\xc3".
_START_OF_A_WORD = r"(?:(?<![^\W_])|(?<=\\.)|(?<=%..)|(?<=\\x..))"
_END_OF_A_WORD = r"(?![^\W_])"
# Finds "hunter2" in "postgres://me:hunter2@db/app".
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def _printed_forms(value: str) -> set[str]:
    """Return the ways in which a value, or the password in it, may appear in a program's output."""
    passwords = _PASSWORD_IN_URL.findall(value)
    forms = set()
    for secret in (value, *passwords, *map(unquote, passwords)):
        forms |= {
            secret,
            # These three are without their quotes.
            repr(secret)[1:-1],
            json.dumps(secret)[1:-1],
            repr(secret.encode(errors="replace"))[2:-1],
            quote(secret, safe="", errors="replace"),
            quote_plus(secret, errors="replace"),
        }
    return {form for form in forms if len(form) >= _SHORTEST_SECRET}


def _patterns_for(text: str) -> set[str]:
    if len(text) < _SHORTEST_HIDDEN_ANYWHERE:
        return {_START_OF_A_WORD + re.escape(text) + _END_OF_A_WORD}
    last_start = max(len(text) - _PIECE_LENGTH, 0)
    return {re.escape(text[start : start + _PIECE_LENGTH]) for start in range(last_start + 1)}


class Secrets:
    """Replaces the value of each variable with its name: "bad token abc123" becomes "bad token $API_TOKEN".

    A value that is part of a file's name, such as "test", is not a secret.
    """

    def __init__(self, variables: Mapping[str, str], file_names: Collection[str] = ()) -> None:
        self._patterns = {}
        for name, value in variables.items():
            patterns = {pattern for form in _printed_forms(value) for pattern in _patterns_for(form)}
            if patterns and not any(value in file_name for file_name in file_names):
                # The lookahead lets matches overlap, so that the pieces of a long value cover all of it.
                self._patterns[name] = re.compile(f"(?=({'|'.join(sorted(patterns))}))")

    def hide(self, text: str) -> str:
        matches = []
        for name, pattern in self._patterns.items():
            matches += [(match.start(1), match.end(1), name) for match in pattern.finditer(text)]
        parts = []
        hidden_until = 0
        for start, end, name in sorted(matches):
            if start >= hidden_until:
                parts += [text[hidden_until:start], f"${name}"]
            hidden_until = max(hidden_until, end)
        return "".join(parts) + text[hidden_until:]
