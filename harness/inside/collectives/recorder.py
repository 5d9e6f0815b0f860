"""In a process that uses torch.distributed: report each collective to the supervisor, before it starts.

The events are joined, stack, call, ended, failed and unobserved. Each value begins with the process's id.
"""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import sys
from typing import Any, Callable

import torch
from torch.distributed import distributed_c10d as c10d

from .. import hooks
from ..events import COLLECTIVES, EventWriter
from . import operators
from .call_stacks import CallStacks
from .calls import Call

# Other backends, such as "fake", stand for ranks that are not processes.
_BACKENDS = ("gloo", "nccl", "undefined")
# NCCL's default, for a group whose making was not seen.
_DEFAULT_TIMEOUT_SECONDS = 600.0

communicated_dtypes: set[str] = set()
"""The dtypes that this process has reduced. Gradients are no more exact than the least exact of them."""


def _address_of(store: Any) -> str:
    """Return what tells two jobs apart that run at the same time."""
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return str(getattr(store, "port", None) or getattr(store, "path", ""))[-200:]


class _Membership:
    """This process as one rank, from `init_process_group` on."""

    def __init__(self, address: str, rank: int, size: int) -> None:
        self.pid = os.getpid()
        self._writer = EventWriter(COLLECTIVES)
        self._stacks = CallStacks(functools.partial(self.send, "stack"))
        self._timeouts: dict[str, float] = {}
        self._members: dict[str, tuple[int, ...]] = {}
        self.send("joined", address, rank, size)

    def send(self, kind: str, *values: Any) -> None:
        # A forked child, such as a data loader's worker, is not the rank.
        if os.getpid() == self.pid:
            self._writer.send(kind, (self.pid, *values))

    def record_creation(self, op: str, name: str, members: tuple[int, ...], timeout: Any) -> None:
        self._timeouts[name] = timeout.total_seconds() if timeout else _DEFAULT_TIMEOUT_SECONDS
        self._members[name] = members
        self.send("call", tuple(Call(op, name, members, self._timeouts[name], self._stacks.current())))

    def record_call(self, operator: str, arguments: dict[str, Any]) -> None:
        group = c10d.ProcessGroup.unbox(arguments["process_group"])
        name = group.group_name
        members = self._members.get(name) or tuple(c10d.get_process_group_ranks(group))
        tensors = operators.own_tensors(operator, arguments)
        # A compiler traces with tensors that have no data.
        if len(members) < 2 or (tensors and tensors[0].is_meta):
            return
        timeout = self._timeouts.get(name, _DEFAULT_TIMEOUT_SECONDS)
        if arguments.get("timeout", -1) > 0:
            timeout = arguments["timeout"] / 1000
        op, _ = operators.OPERATORS[operator]
        fields = operators.describe(operator, arguments, tensors, members)
        self.send("call", tuple(Call(op, name, members, timeout, self._stacks.current(), **fields)))
        if "reduce_op" in arguments:
            communicated_dtypes.add(fields["dtype"])


_membership: _Membership | None = None


def _kernel_for(name: str, operator: Any) -> Callable[..., Any]:
    argument_names = [argument.name for argument in operator._schema.arguments]
    later_keys = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
    redispatch = operator._handle.redispatch_boxed

    def kernel(keys: Any, *arguments: Any, **keywords: Any) -> Any:
        if _membership:
            try:
                _membership.record_call(name, dict(zip(argument_names, arguments), **keywords))
            except Exception as error:
                _membership.send("unobserved", f"{name} could not be recorded: {error!r}"[:300])
        try:
            return redispatch(keys & later_keys, *arguments, **keywords)
        except BaseException as error:
            hooks.drop_own_frame(error)
            raise

    return kernel


def _hide_from_compiler(trace_rules: Any) -> None:
    """Keep torch.compile from compiling the kernel, which runs where a compiled function calls a collective."""
    trace_rules.SKIP_DIRS.append(os.path.dirname(__file__) + "/")
    trace_rules.SKIP_DIRS.append(inspect.getfile(EventWriter))
    trace_rules._recompile_re()


@functools.lru_cache(maxsize=None)
def _install() -> Any:
    """Register the kernels, once. The cache keeps the library alive, and so the kernels."""
    library = torch.library.Library("c10d", "IMPL")
    for name in operators.OPERATORS:
        if hasattr(torch.ops.c10d, name):
            # Every call has this key, whatever its device and mode, and torch has no kernel of its own there.
            library.impl(
                name, _kernel_for(name, getattr(torch.ops.c10d, name).default), "BackendSelect", with_keyset=True
            )
    hooks.after_import("torch._dynamo.trace_rules", _hide_from_compiler)
    atexit.register(_before_exit)
    return library


def before_new_group(arguments: Any, keywords: dict[str, Any]) -> None:
    """Record that this process makes a process group. The default group makes it a rank."""
    global _membership
    settings = inspect.signature(c10d._new_process_group_helper).bind(*arguments, **keywords).arguments
    members = tuple(settings["global_ranks_in_group"])
    op = "new_group"
    if not members:
        _membership = None
        members = tuple(range(settings["group_size"]))
        op = "init_process_group"
        if len(members) > 1 and any(backend in str(settings["backend"]) for backend in _BACKENDS):
            _membership = _Membership(_address_of(settings["store"]), settings["group_rank"], len(members))
    if not _membership or settings["group_rank"] is None:
        return
    _install()
    _membership.record_creation(op, str(settings["group_name"]), members, settings.get("timeout"))


def report_end(*, is_normal: bool) -> None:
    """Say that this rank will make no more calls."""
    if _membership:
        _membership.send("ended" if is_normal else "failed")


def _has_failed() -> bool:
    return hasattr(sys, "last_value") or sys.exc_info()[0] is not None


def before_destroy(arguments: Any, keywords: dict[str, Any]) -> None:
    group = arguments[0] if arguments else keywords.get("group")
    if group in (None, c10d.GroupMember.WORLD) and not _has_failed():
        report_end(is_normal=True)


def _before_exit() -> None:
    # multiprocessing has caught a child's error by now, and its exit code tells instead.
    if not sys.modules["multiprocessing"].parent_process():
        report_end(is_normal=not _has_failed())
