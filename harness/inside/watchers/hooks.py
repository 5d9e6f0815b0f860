"""Patch modules and functions in the probe's process, without importing anything that the probe has not imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# For each module's name, the functions to call with the module once it is imported.
_patches: dict[str, list[Any]] = {}


def _follow_imports() -> None:
    # importlib calls `_verbose_message` at the end of each import. Unlike a finder in sys.meta_path, it is not on the
    # stack while a module's code runs.
    bootstrap: Any = sys.modules["_frozen_importlib"]
    original = bootstrap._verbose_message

    def _verbose_message(message: str, *arguments: Any, **keywords: Any) -> None:
        if message == "import {!r} # {!r}" and arguments[0] in sys.modules:
            module_name = arguments[0]
            for patch in _patches.get(module_name, ()):
                patch(sys.modules[module_name])
        original(message, *arguments, **keywords)

    bootstrap._verbose_message = _verbose_message


def after_import(module_name: str, patch: Any) -> None:
    """Call `patch(module)` after each import of a module, and now if it is imported already."""
    if not _patches:
        _follow_imports()
    _patches.setdefault(module_name, []).append(patch)
    if module_name in sys.modules:
        patch(sys.modules[module_name])


def observe(owner: Any, name: str, observer: Any) -> None:
    """Wrap a function or method, if it exists, so that `observer(arguments, result, error)` follows each call.

    `arguments` are the positional ones, with `self` first for a method of a class.
    """
    original = getattr(owner, name, None)
    if original is None:
        return

    def observed(*arguments: Any, **keywords: Any) -> Any:
        try:
            result = original(*arguments, **keywords)
        except BaseException as error:
            observer(arguments, None, error)
            if error.__traceback__:
                # Remove this frame from the traceback.
                error.__traceback__ = error.__traceback__.tb_next
            raise
        observer(arguments, result, None)
        return result

    # This is `functools.wraps`, without the import.
    for attribute in ("__name__", "__qualname__", "__module__", "__doc__"):
        setattr(observed, attribute, getattr(original, attribute, None) or "")
    observed.__wrapped__ = original  # type: ignore[attr-defined]
    setattr(owner, name, observed)


def get_import_function() -> Any:
    """Return the function that importlib calls for each module that is not imported yet."""
    return sys.modules["_frozen_importlib"]._find_and_load


def replace_import_function(wrapper: Any) -> None:
    """Make importlib call a wrapper of the function that `get_import_function` returned."""
    bootstrap: Any = sys.modules["_frozen_importlib"]
    original_code = bootstrap._find_and_load.__code__
    # With importlib's own file name, tracebacks and a warning's stacklevel skip the wrapper's frame.
    # Python 3.7 has no `replace`.
    if hasattr(original_code, "replace"):
        wrapper.__code__ = wrapper.__code__.replace(co_filename=original_code.co_filename)
    bootstrap._find_and_load = wrapper
