"""Note each call into a package from outside it, as a line of a script.

A call is left out if one of its arguments is neither plain data nor something that the package gave before.
"""

from __future__ import annotations

import inspect
import json
import os
import sys
import threading
from typing import Any

_MOST_CALLS, _LONGEST = 400, 20_000
_PLAIN = (str, bytes, int, float, bool, complex, type(None))
_OPERATORS = {
    "__getitem__": "{}[{}]",
    "__setitem__": "{}[{}] = {}",
    "__call__": "{}({})",
    "__str__": "str({})",
    "__len__": "len({})",
}
_RESUMED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class UnrepresentableValue(Exception):
    """A value has no spelling in the script."""


class CallRecorder:
    def __init__(self, files: set[str], path: str) -> None:
        self._files, self._path = files, path
        # By id. The values are kept, so that no id is used twice.
        self._known: dict[int, tuple[str, object]] = {}
        self._inside: dict[int, tuple[Any, str | None, object]] = {}
        self._imports: set[str] = set()
        self._calls = 0

    def _is_theirs(self, module: str) -> bool:
        return getattr(sys.modules.get(module), "__file__", None) in self._files

    def _public(self, item: Any) -> str:
        """Return the shortest dotted name of one of the package's functions or classes."""
        module, name = getattr(item, "__module__", None) or "", getattr(item, "__qualname__", "<")
        if "<" in name or not self._is_theirs(module):
            raise UnrepresentableValue
        parts, first = module.split("."), name.partition(".")[0]
        own = vars(sys.modules[module]).get(first)
        homes = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
        home = next((one for one in homes if vars(sys.modules[one]).get(first) is own), module)
        self._imports.add(home)
        return home + "." + name

    def _spelled(self, value: Any) -> str:
        kind = type(value)
        if kind in _PLAIN:
            return f"float({str(value)!r})" if kind is float and str(value) in ("nan", "inf", "-inf") else repr(value)
        if id(value) in self._known:
            return self._known[id(value)][0]
        if kind is dict:
            return "{" + ", ".join(f"{self._spelled(key)}: {self._spelled(item)}" for key, item in value.items()) + "}"
        if kind in (list, tuple, set, frozenset):
            items = ", ".join(map(self._spelled, value))
            return (
                f"[{items}]"
                if kind is list
                else f"({items},)"
                if kind is tuple and value
                else f"{kind.__name__}([{items}])"
            )
        if kind.__module__ in ("datetime", "decimal", "fractions", "uuid"):
            self._imports.add(kind.__module__)
            return (
                f"{kind.__module__}.{repr(value).partition('(')[0].rpartition('.')[2]}({repr(value).partition('(')[2]}"
            )
        if any(value is one for one in (*_PLAIN[:-1], list, dict, tuple, set)):
            return str(value.__name__)
        if isinstance(value, type) or inspect.isfunction(value):
            return self._public(value)
        raise UnrepresentableValue

    def _arguments(self, frame: Any, function: Any, skipped: int) -> list[str]:
        names, rest, keywords, given = inspect.getargvalues(frame)
        code, words, by_name = frame.f_code, [], False
        usual = dict(zip(reversed(names[: code.co_argcount]), reversed(getattr(function, "__defaults__", None) or ())))
        usual.update(getattr(function, "__kwdefaults__", None) or {})
        more = list(map(self._spelled, given[rest][0 if names else skipped :])) if rest else []
        for position, name in list(enumerate(names))[skipped:]:
            is_positional = position < code.co_argcount
            if name in usual and usual[name] is given[name] and not (more and is_positional):
                by_name = True
            else:
                words.append(f"{name}=" * (by_name or not is_positional) + self._spelled(given[name]))
        by_keyword = [f"{key}={self._spelled(item)}" for key, item in given[keywords].items()] if keywords else []
        positional = max(0, code.co_argcount - skipped)
        return [*words[:positional], *more, *words[positional:], *by_keyword]

    def _call(self, frame: Any) -> tuple[str, object]:
        """Spell the call that begins in a frame. For a constructor, also return the new object."""
        code, (names, rest, _, given) = frame.f_code, inspect.getargvalues(frame)
        # A decorator's wrapper stands for the function that it holds.
        held = [given[one] for one in code.co_freevars if inspect.isfunction(given.get(one))]
        name = held[0].__name__ if held else code.co_name
        first: Any = given[names[0]] if names else given[rest][0] if rest and given[rest] else None
        member: Any = inspect.getattr_static(first if isinstance(first, type) else type(first), name, None)
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if getattr(function, "__code__", None) is not code:
            function = frame.f_globals.get(name) if not held else held[0]
            if not held and getattr(function, "__code__", None) is not code:
                raise UnrepresentableValue
            return f"{self._public(function)}({', '.join(self._arguments(frame, None if held else function, 0))})", None
        words = self._arguments(frame, function, 1)
        if name in ("__init__", "__new__"):
            return (
                f"{self._public(type(first) if name == '__init__' else first)}({', '.join(words)})",
                first if name == "__init__" else None,
            )
        owner = self._spelled(first)
        if name in _OPERATORS:
            return _OPERATORS[name].format(owner, *(words if name == "__setitem__" else [", ".join(words)])), None
        return f"{owner}.{name}" + ("" if isinstance(member, property) else f"({', '.join(words)})"), None

    def _write(self, call: str, result: object) -> None:
        self._calls += 1
        name = None if result is None else f"v{self._calls}"
        if name and type(result) not in _PLAIN:
            self._known[id(result)] = name, result
        line = {
            "pid": os.getpid(),
            "imports": sorted(self._imports),
            "name": name,
            "call": call,
            "is_plain": type(result) in (*_PLAIN, list, dict, tuple),
        }
        with open(self._path, "a") as file:
            file.write(json.dumps(line) + "\n")

    def notice(self, frame: Any, event: str, result: object) -> None:
        if event not in ("call", "return") or frame.f_code.co_filename not in self._files:
            return
        thread = threading.get_ident()
        if thread not in self._inside and event == "call":
            call, made = None, None
            if (
                self._calls < _MOST_CALLS
                and not frame.f_code.co_flags & _RESUMED
                and frame.f_code.co_name != "<module>"
            ):
                try:
                    call, made = self._call(frame)
                except Exception:
                    call = None
            self._inside[thread] = frame, call, made
        elif event == "return" and self._inside.get(thread, (None,))[0] is frame:
            _, call, made = self._inside.pop(thread)
            if call and len(call) < _LONGEST:
                self._write(call, result if made is None else made)


def watch(files: list[str], path: str) -> None:
    notice = CallRecorder(set(files), path).notice
    threading.setprofile(notice)
    sys.setprofile(notice)
