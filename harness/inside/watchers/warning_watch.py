"""Report every warning that is issued, including those that Python hides by default.

The probe's own filters work as usual: a warning that it ignores is ignored, and one that it turns into an error raises.
"""

from __future__ import annotations

import _thread

from .channel import Channel
from .matching import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_HIDDEN_BY_DEFAULT = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
# For each thread, the category of the default filter that was consulted last, and the text that it was asked about.
_last_consulted: dict[int, tuple[type, str]] = {}


class _RecordingPattern:
    """Takes the place of a filter's message pattern. It matches any text, and records that its filter was consulted."""

    def __init__(self, category: type) -> None:
        self._category = category

    def match(self, text: str) -> bool:
        _last_consulted[_thread.get_ident()] = (self._category, text)
        return True


class _DisguisedFilter(tuple):  # type: ignore[type-arg]
    """An "always" filter that looks like one of the default "ignore" filters.

    The interpreter's C code reads the tuple's real items, and lets the warning through. Python code sees the original.
    """

    def __new__(cls, original: Any) -> _DisguisedFilter:
        category = original[2]
        return super().__new__(cls, ("always", _RecordingPattern(category), category, None, 0))

    def __init__(self, original: Any) -> None:
        self._original = original

    def __iter__(self) -> Any:
        return iter(self._original)

    def __getitem__(self, index: Any) -> Any:
        return self._original[index]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, tuple):
            other = tuple(other)
        return bool(self._original == other)

    def __hash__(self) -> int:
        return hash(self._original)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> Any:
        return tuple, (self._original,)


def _disguise_default_filters(filters: list[Any]) -> None:
    default_filters = [("ignore", None, category, None, 0) for category in _HIDDEN_BY_DEFAULT]
    # The defaults are at the end of the list.
    first_default = max(0, len(filters) - len(default_filters))
    for index in range(first_default, len(filters)):
        if filters[index] in default_filters:
            filters[index] = _DisguisedFilter(filters[index])


def install(channel: Channel) -> None:
    import warnings

    module: Any = warnings
    _disguise_default_filters(module.filters)
    # Unlike `showwarning`, this hook survives `catch_warnings` and `logging.captureWarnings`.
    show = module._showwarnmsg

    def report_and_show(issued: Any) -> None:
        warning = issued.message
        if not isinstance(warning, Warning):
            warning = issued.category(warning)
        category, text = _last_consulted.pop(_thread.get_ident(), (None, None))
        description = describe(warning, channel.criteria)
        channel.send_once("warning", description, key=(description["type"], description["found"]))
        is_hidden_by_default = category and isinstance(warning, category) and text == str(warning)
        if not is_hidden_by_default:
            show(issued)

    module._showwarnmsg = report_and_show
