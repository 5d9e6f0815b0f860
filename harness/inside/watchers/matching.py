"""Describe an exception or a warning, and find which of the recipe's criteria it matches.

A criterion is "class:NAME", "message:TEXT", "pattern:REGEX", "at:TEXT" or "output:TEXT". The request lists them under
the key `clues`. They are tested in the container, because only here are the classes alive and the texts complete, and
because an untrusted regular expression must never run on the host.
"""

from __future__ import annotations

import sys

from ..events import PROGRAMS, shorten
from ..plain_text import contains, uncoloured

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_EXCEPTIONS = 20
_MAX_TYPE_LENGTH = 300
_MAX_MESSAGE_LENGTH = 2000
_MAX_MODULE_LENGTH = 200
_MAX_TRACEBACK_LENGTH = 16000
_SIMULATION_FOLDER = PROGRAMS + "/_repro/simulation/"
# A `raise`, and a call that passes on its caller's `*arguments`.
_DELIBERATE_INSTRUCTIONS = ("RAISE_VARARGS", "CALL_FUNCTION_EX")

_imported: dict[str, Any] = {}


def _import_late(name: str) -> Any:
    """Import a module on first use, and keep it. An error in __del__ may come when nothing can be imported any more."""
    if name not in _imported:
        _imported[name] = __import__(name)
    return _imported[name]


def texts(criteria: list[str], kind: str) -> list[str]:
    """Return the texts of the criteria of one kind. For the kind "at", "at:barrier" gives "barrier"."""
    prefix = kind + ":"
    return [criterion[len(prefix) :] for criterion in criteria if criterion.startswith(prefix)]


def prepare_for_shutdown(criteria: list[str]) -> None:
    """Import the modules that these criteria need, while that is still possible."""
    if texts(criteria, "pattern") or texts(criteria, "message") or texts(criteria, "at"):
        _import_late("re")
    if texts(criteria, "at"):
        _import_late("traceback")


def _format_traceback(error: BaseException, criteria: list[str]) -> str:
    """Return an error's traceback. If that fails, and no criterion needs it, return an empty text."""
    try:
        return "".join(_import_late("traceback").format_exception(type(error), error, error.__traceback__))
    except Exception:
        if texts(criteria, "at"):
            raise
        return ""


def _is_instance_of(error: BaseException, class_name: str) -> bool:
    for parent in type(error).__mro__:
        if f".{parent.__module__}.{parent.__qualname__}".endswith("." + class_name):
            return True
    # The name may be a public alias, such as json.JSONDecodeError or IOError.
    module_name, _, attribute = class_name.rpartition(".")
    module = sys.modules.get(module_name or "builtins")
    alias = getattr(module, "__dict__", {}).get(attribute)
    return isinstance(alias, type) and isinstance(error, alias)


def _type_name(error: BaseException) -> str:
    error_type = type(error)
    if error_type.__module__ in ("builtins", "__main__"):
        return error_type.__qualname__
    return f"{error_type.__module__}.{error_type.__qualname__}"


def _missing_module(error: BaseException) -> str | None:
    if isinstance(error, ModuleNotFoundError) and isinstance(error.name, str):
        return shorten(error.name, _MAX_MODULE_LENGTH)
    return None


def describe(error: BaseException, criteria: list[str], traceback: str = "") -> dict[str, Any]:
    """Describe one exception or warning for the envelope. `found` lists the criteria that it matches."""
    try:
        message = str(error)
    except Exception:
        message = "<the exception's str() failed>"
    notes = getattr(error, "__notes__", None) or ()
    full_text = uncoloured("\n".join([message, *map(str, notes)]))

    matched = ["class:" + name for name in texts(criteria, "class") if _is_instance_of(error, name)]
    matched += ["message:" + text for text in texts(criteria, "message") if contains(full_text, text)]
    matched += ["at:" + text for text in texts(criteria, "at") if contains(traceback, text)]
    for pattern in texts(criteria, "pattern"):
        if _import_late("re").search(pattern, full_text):
            matched.append("pattern:" + pattern)
    return {
        "type": shorten(_type_name(error), _MAX_TYPE_LENGTH),
        "message": shorten(uncoloured(message), _MAX_MESSAGE_LENGTH),
        "found": matched,
        "missing_module": _missing_module(error),
    }


def _is_hidden_simulation_frame(entry: Any) -> bool:
    """Hide a frame that passes torch's error on, or imitates CUDA's. Any other error may be the simulation's fault.

    Its frame then stays, and the host gives the run no verdict.
    """
    code = entry.tb_frame.f_code
    if not code.co_filename.startswith(_SIMULATION_FOLDER):
        return False
    if entry.tb_next:
        return True
    # This module calls only the simulation's own functions, so here one of those has refused its arguments.
    if code.co_filename.endswith("/patching.py"):
        return False
    return _import_late("opcode").opname[code.co_code[entry.tb_lasti]] in _DELIBERATE_INSTRUCTIONS


def without_our_frames(error: BaseException) -> BaseException:
    """Remove the harness's frames from the start of an error's traceback, and the simulated GPUs' from the rest."""
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(PROGRAMS):
        traceback = traceback.tb_next
    kept = traceback
    while kept and kept.tb_next:
        if _is_hidden_simulation_frame(kept.tb_next):
            kept.tb_next = kept.tb_next.tb_next
        else:
            kept = kept.tb_next
    return error.with_traceback(traceback)


def _cause_chain(error: BaseException | None) -> list[BaseException]:
    """Return an error and those that were being handled when it was raised, even if its traceback hides them."""
    chain: list[BaseException] = []
    while error is not None and len(chain) < _MAX_EXCEPTIONS:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _linked_errors(error: BaseException) -> list[BaseException]:
    """Return the cause or context that a traceback shows for an error, and its members if it is a group."""
    linked = []
    if error.__cause__:
        linked.append(error.__cause__)
    elif error.__context__ is not None and not error.__suppress_context__:
        linked.append(error.__context__)
    if any(parent.__name__ == "BaseExceptionGroup" for parent in type(error).__mro__):
        linked += getattr(error, "exceptions", ())
    return linked


def _shown_errors(error: BaseException) -> list[BaseException]:
    """Return an error and every other that its traceback shows."""
    if isinstance(error, SystemExit):
        # An exit has no traceback: whatever led to it was handled.
        return [error]
    shown = [error]
    shown_ids = {id(error)}
    # The list grows during the loop, which makes this a breadth-first search.
    for current in shown:
        for linked in _linked_errors(current):
            if id(linked) not in shown_ids:
                shown_ids.add(id(linked))
                shown.append(linked)
    return shown


def explain(errors: list[BaseException], criteria: list[str]) -> dict[str, Any]:
    """Return the first error's traceback, and a description of each error and of its causes."""
    tracebacks = []
    descriptions = []
    for error in errors:
        traceback = _format_traceback(error, criteria)
        tracebacks.append(traceback)
        descriptions += [describe(shown, criteria, traceback) for shown in _shown_errors(error)]
    # However large a group is, one exception is kept for each distinct set of matched criteria.
    beyond_the_limit = {tuple(description["found"]): description for description in descriptions[_MAX_EXCEPTIONS:]}
    shown_ids = set(map(id, _shown_errors(errors[0])))
    hidden_causes = [describe(cause, []) for cause in _cause_chain(errors[0]) if id(cause) not in shown_ids]
    return {
        "traceback": shorten(tracebacks[0], _MAX_TRACEBACK_LENGTH),
        "exceptions": [*descriptions[:_MAX_EXCEPTIONS], *beyond_the_limit.values()],
        "hidden_causes": hidden_causes,
    }
