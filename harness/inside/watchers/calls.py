"""Record each call into a package from outside it, as a line of a script that would repeat the call.

A call is left out if one of its arguments is neither plain data nor something that the package returned earlier.
"""

from __future__ import annotations

import inspect
import json
import os
import sys
import threading
from typing import Any

_MAX_CALLS = 400
_MAX_CALL_LENGTH = 20_000
_SCALAR_TYPES = (str, bytes, int, float, bool, complex, type(None))
# The classes that a script can name without an import.
_BUILTIN_CLASSES = (str, bytes, int, float, bool, complex, list, dict, tuple, set)
# The `repr` of these modules' values is a call of their constructor.
_MODULES_WITH_EXACT_REPR = ("datetime", "decimal", "fractions", "uuid")
_OPERATOR_TEMPLATES = {
    "__getitem__": "{}[{}]",
    "__call__": "{}({})",
    "__str__": "str({})",
    "__len__": "len({})",
}
# The profiler reports a "call" each time that code with one of these flags is resumed.
_RESUMABLE_FLAGS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class UnrepresentableValue(Exception):
    """A value cannot be written as source code in the script."""


def _default_values(function: Any, positional_names: list[str]) -> dict[str, object]:
    positional_defaults = getattr(function, "__defaults__", None) or ()
    defaults = dict(zip(reversed(positional_names), reversed(positional_defaults)))
    defaults.update(getattr(function, "__kwdefaults__", None) or {})
    return defaults


def _first_argument(frame: Any) -> Any:
    """Return a call's first argument, which is `self` or `cls` for a method. Return None if it has none."""
    names, varargs_name, _, values = inspect.getargvalues(frame)
    if names:
        return values[names[0]]
    if varargs_name and values[varargs_name]:
        return values[varargs_name][0]
    return None


def _wrapped_function(frame: Any) -> Any:
    """Return the first function in a frame's closure, or None. A decorator's wrapper stands for that function."""
    values = frame.f_locals
    for name in frame.f_code.co_freevars:
        if inspect.isfunction(values.get(name)):
            return values[name]
    return None


def _runs_in(function: Any, frame: Any) -> bool:
    return getattr(function, "__code__", None) is frame.f_code


class CallFormatter:
    """Writes values and calls as source code, and collects the imports that this code needs."""

    def __init__(self, package_files: set[str]) -> None:
        self.imports: set[str] = set()
        self._package_files = package_files
        # The script's variables, by the id of their value. The value is kept alive, so that its id is not reused.
        self._variables: dict[int, tuple[str, object]] = {}

    def add_variable(self, name: str, value: object) -> None:
        self._variables[id(value)] = (name, value)

    def _is_in_package(self, module: str) -> bool:
        return getattr(sys.modules.get(module), "__file__", None) in self._package_files

    def _public_name(self, function_or_class: Any) -> str:
        """Return the shortest dotted name of one of the package's functions or classes."""
        module = getattr(function_or_class, "__module__", None) or ""
        name = getattr(function_or_class, "__qualname__", "<unnamed>")
        # A script cannot name "<lambda>" or "outer.<locals>.inner".
        if "<" in name or not self._is_in_package(module):
            raise UnrepresentableValue
        top_level_name = name.partition(".")[0]
        definition = vars(sys.modules[module]).get(top_level_name)
        parts = module.split(".")
        for depth in range(1, len(parts)):
            parent = ".".join(parts[:depth])
            if vars(sys.modules[parent]).get(top_level_name) is definition:
                module = parent
                break
        self.imports.add(module)
        return f"{module}.{name}"

    def _format_collection(self, collection: Any) -> str:
        if type(collection) is dict:
            pairs = [f"{self.format_value(key)}: {self.format_value(item)}" for key, item in collection.items()]
            return "{" + ", ".join(pairs) + "}"
        items = ", ".join(map(self.format_value, collection))
        if type(collection) is list:
            return f"[{items}]"
        if type(collection) is tuple and collection:
            return f"({items},)"
        return f"{type(collection).__name__}([{items}])"

    def format_value(self, value: Any) -> str:
        """Return an expression for a value, or raise UnrepresentableValue."""
        value_type = type(value)
        if value_type is float and str(value) in ("nan", "inf", "-inf"):
            return f"float({str(value)!r})"
        if value_type in _SCALAR_TYPES:
            return repr(value)
        if id(value) in self._variables:
            variable, _ = self._variables[id(value)]
            return variable
        if value_type in (dict, list, tuple, set, frozenset):
            return self._format_collection(value)
        if value_type.__module__ in _MODULES_WITH_EXACT_REPR:
            self.imports.add(value_type.__module__)
            # Some include their module, as "datetime.date(2020, 1, 2)" does. Others do not, such as "Decimal('1')".
            constructor, _, arguments = repr(value).partition("(")
            class_name = constructor.rpartition(".")[2]
            return f"{value_type.__module__}.{class_name}({arguments}"
        if any(value is builtin for builtin in _BUILTIN_CLASSES):
            return str(value.__name__)
        if isinstance(value, type) or inspect.isfunction(value):
            return self._public_name(value)
        raise UnrepresentableValue

    def _format_arguments(self, frame: Any, function: Any, *, is_method: bool) -> list[str]:
        """Return a call's arguments, without `self` and without those that have their default value in `function`."""
        names, varargs_name, kwargs_name, values = inspect.getargvalues(frame)
        positional_count = frame.f_code.co_argcount
        defaults = _default_values(function, names[:positional_count])
        first = 1 if is_method else 0

        varargs = []
        if varargs_name:
            # If there is no named parameter, `self` is the first of *args.
            extra_values = values[varargs_name] if names else values[varargs_name][first:]
            varargs = [self.format_value(value) for value in extra_values]

        named = []
        has_omitted_one = False
        for position in range(first, len(names)):
            name = names[position]
            is_positional = position < positional_count
            has_default_value = name in defaults and defaults[name] is values[name]
            precedes_varargs = is_positional and bool(varargs)
            if has_default_value and not precedes_varargs:
                has_omitted_one = True
            elif is_positional and not has_omitted_one:
                named.append(self.format_value(values[name]))
            else:
                named.append(f"{name}={self.format_value(values[name])}")

        kwargs = []
        if kwargs_name:
            kwargs = [f"{name}={self.format_value(value)}" for name, value in values[kwargs_name].items()]
        varargs_position = max(0, positional_count - first)
        return [*named[:varargs_position], *varargs, *named[varargs_position:], *kwargs]

    def _format_function_call(self, frame: Any, wrapped: Any) -> str:
        if wrapped:
            name = self._public_name(wrapped)
            # The frame is the wrapper's, so the defaults of the wrapped function do not apply.
            arguments = self._format_arguments(frame, None, is_method=False)
        else:
            function = frame.f_globals.get(frame.f_code.co_name)
            if not _runs_in(function, frame):
                raise UnrepresentableValue
            name = self._public_name(function)
            arguments = self._format_arguments(frame, function, is_method=False)
        return f"{name}({', '.join(arguments)})"

    def format_call(self, frame: Any) -> tuple[str, object]:
        """Return the code for the call that starts in a frame. Also return the new object for `__init__`, or None."""
        wrapped = _wrapped_function(frame)
        name = wrapped.__name__ if wrapped else frame.f_code.co_name
        receiver = _first_argument(frame)
        receiver_class = receiver if isinstance(receiver, type) else type(receiver)
        member: Any = inspect.getattr_static(receiver_class, name, None)
        # A property has its function in `fget`, and a class method or static method in `__func__`.
        method = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if not _runs_in(method, frame):
            return self._format_function_call(frame, wrapped), None

        arguments = self._format_arguments(frame, method, is_method=True)
        argument_list = ", ".join(arguments)
        if name == "__init__":
            return f"{self._public_name(type(receiver))}({argument_list})", receiver
        if name == "__new__":
            return f"{self._public_name(receiver)}({argument_list})", None
        owner = self.format_value(receiver)
        if name == "__setitem__":
            return f"{owner}[{arguments[0]}] = {arguments[1]}", None
        if name in _OPERATOR_TEMPLATES:
            return _OPERATOR_TEMPLATES[name].format(owner, argument_list), None
        if isinstance(member, property):
            return f"{owner}.{name}", None
        return f"{owner}.{name}({argument_list})", None


class _OpenCall:
    """A call into the package that has not returned yet. Its `code` is None if it will not be recorded."""

    def __init__(self, frame: Any, code: str | None, new_object: object) -> None:
        self.frame = frame
        self.code = code
        self.new_object = new_object


class CallRecorder:
    """A profiler that appends a line of JSON to a file for each outermost call into the package."""

    def __init__(self, package_files: set[str], path: str) -> None:
        self._package_files = package_files
        self._path = path
        self._formatter = CallFormatter(package_files)
        self._open_calls: dict[int, _OpenCall] = {}
        self._call_count = 0

    def on_profile_event(self, frame: Any, event: str, result: object) -> None:
        if event not in ("call", "return") or frame.f_code.co_filename not in self._package_files:
            return
        thread = threading.get_ident()
        call = self._open_calls.get(thread)
        if call is None:
            if event == "call":
                self._open_calls[thread] = self._begin(frame)
        elif event == "return" and call.frame is frame:
            del self._open_calls[thread]
            self._finish(call, result)

    def _begin(self, frame: Any) -> _OpenCall:
        is_resumable = frame.f_code.co_flags & _RESUMABLE_FLAGS
        is_import = frame.f_code.co_name == "<module>"
        if self._call_count >= _MAX_CALLS or is_resumable or is_import:
            return _OpenCall(frame, code=None, new_object=None)
        try:
            code, new_object = self._formatter.format_call(frame)
        except Exception:
            return _OpenCall(frame, code=None, new_object=None)
        return _OpenCall(frame, code, new_object)

    def _finish(self, call: _OpenCall, result: object) -> None:
        if not call.code or len(call.code) >= _MAX_CALL_LENGTH:
            return
        if call.new_object is not None:
            result = call.new_object
        self._call_count += 1
        variable = None
        if result is not None:
            variable = f"v{self._call_count}"
            if type(result) not in _SCALAR_TYPES:
                self._formatter.add_variable(variable, result)
        line = {
            "pid": os.getpid(),
            "imports": sorted(self._formatter.imports),
            "name": variable,
            "call": call.code,
            "is_plain": type(result) in (*_SCALAR_TYPES, list, dict, tuple),
        }
        with open(self._path, "a") as file:
            file.write(json.dumps(line) + "\n")


def watch(package_files: list[str], path: str) -> None:
    """Record the calls into these files, in this thread and in all that start later."""
    profiler = CallRecorder(set(package_files), path).on_profile_event
    threading.setprofile(profiler)
    sys.setprofile(profiler)
