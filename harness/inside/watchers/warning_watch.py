"""Report the warnings that are issued, those that Python hides by default included.

The probe's filters stay as they are: what it ignores or turns into an error is ignored or an error.
"""

from __future__ import annotations

import _thread

from .channel import Channel
from .clues import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_HIDDEN_BY_DEFAULT = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
# For each thread, the default filter that was consulted last.
_consulted: dict[int, tuple[type, str]] = {}


class _AnyText:
    def __init__(self, category: type) -> None:
        self._category = category

    def match(self, text: str) -> bool:
        _consulted[_thread.get_ident()] = self._category, text
        return True


class _DefaultFilter(tuple):  # type: ignore[type-arg]
    """To Python code it is the default "ignore" filter. The interpreter reads the tuple itself, and lets it through."""

    def __new__(cls, shown: Any) -> _DefaultFilter:
        return super().__new__(cls, ("always", _AnyText(shown[2]), shown[2], None, 0))

    def __init__(self, shown: Any) -> None:
        self._shown = shown

    def __iter__(self) -> Any:
        return iter(self._shown)

    def __getitem__(self, place: Any) -> Any:
        return self._shown[place]

    def __eq__(self, other: object) -> bool:
        return bool(self._shown == (tuple(other) if isinstance(other, tuple) else other))

    def __hash__(self) -> int:
        return hash(self._shown)

    def __repr__(self) -> str:
        return repr(self._shown)

    def __reduce__(self) -> Any:
        return tuple, (self._shown,)


def install(channel: Channel) -> None:
    import warnings

    module: Any = warnings
    for place in range(-min(len(_HIDDEN_BY_DEFAULT), len(module.filters)), 0):
        if module.filters[place] in [("ignore", None, category, None, 0) for category in _HIDDEN_BY_DEFAULT]:
            module.filters[place] = _DefaultFilter(module.filters[place])
    # Unlike showwarning, this hook survives catch_warnings and logging.captureWarnings.
    show = module._showwarnmsg

    def report(issued: Any) -> None:
        warning = issued.message if isinstance(issued.message, Warning) else issued.category(issued.message)
        category, text = _consulted.pop(_thread.get_ident(), (None, None))
        seen = describe(warning, channel.clues)
        channel.send_once("warning", seen, seen["type"], seen["found"])
        if not (category and isinstance(warning, category) and text == str(warning)):
            show(issued)

    module._showwarnmsg = report
