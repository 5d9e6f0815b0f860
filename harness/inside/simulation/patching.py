"""Ways to replace parts of torch."""

from __future__ import annotations

from typing import Any, Callable


def replace(owners: tuple[Any, ...], name: str, function: Callable[..., Any]) -> None:
    """Set a function on a module, and on the other modules that have imported it by name."""

    def simulated_cuda(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    # Each name gets an object of its own, since torch's compiler keeps tables of functions.
    simulated_cuda.__name__ = name
    for owner in owners:
        setattr(owner, name, simulated_cuda)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a function by `wrapper`, which gets that function as its first argument."""
    original = getattr(owner, name)
    replace((owner,), name, lambda *arguments, **keywords: wrapper(original, *arguments, **keywords))


def names_in(text: str) -> frozenset[str]:
    return frozenset(text.split())


def constant(value: Any) -> Callable[..., Any]:
    """Return a function that takes any arguments, and returns this value."""
    return lambda *_arguments, **_keywords: value


def with_constructor(real: Any, construct: Callable[..., Any]) -> Any:
    """Return a stand-in for a C++ class, whose constructor cannot be patched. In all else it acts as that class."""

    class StandIn(type):
        def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
            return construct(*arguments, **keywords)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real)

        def __subclasscheck__(cls, subclass: type) -> bool:
            return subclass is cls or issubclass(subclass, real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

        def __eq__(cls, other: object) -> bool:
            return other is cls or other is real

        def __hash__(cls) -> int:
            return hash(real)

    return StandIn(real.__name__, (), {"__module__": "torch", "__doc__": real.__doc__})
