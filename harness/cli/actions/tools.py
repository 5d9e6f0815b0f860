"""The commands that look after this machine, or print something that ships with the harness."""

from argparse import Namespace
from importlib import resources

from tabulate import tabulate

from harness.base.errors import MachineError
from harness.base.text import format_size
from harness.cli import output
from harness.cli.display import showing_progress


def doctor(arguments: Namespace) -> int:
    from harness.commands.doctor import doctor

    checks = doctor(arguments.engine)
    for check in checks:
        output.print_lines(f"{check.state:<5} {check.name:<14} {check.detail}")
    if any(check.state == "FAIL" for check in checks):
        return MachineError.status
    return 0


def prune(arguments: Namespace) -> int:
    from harness.commands.prune import prune

    with showing_progress() as progress:
        bytes_by_kind = prune(dry_run=arguments.dry_run, everything=arguments.all, progress=progress)
    if bytes_by_kind:
        rows = [(kind, format_size(used)) for kind, used in bytes_by_kind.items()]
        output.print_lines(tabulate(rows, ("what", "size")))
    total = format_size(sum(bytes_by_kind.values()))
    if arguments.dry_run:
        output.print_lines(f"`repro prune` would free {total}.")
    else:
        output.print_lines(f"Freed {total}. Results are not touched.")
    return 0


def skill(arguments: Namespace) -> int:
    skill_file = resources.files("harness.cli") / "repro-probes" / "SKILL.md"
    output.write(skill_file.read_text("utf-8"))
    return 0


def schema(arguments: Namespace) -> int:
    from harness.recipes.schema import json_schema

    output.write(json_schema())
    return 0


def completion(arguments: Namespace) -> int:
    import shtab

    from harness.cli.parser import build

    output.write(shtab.complete(build(), arguments.shell) + "\n")
    return 0
