"""`repro culprit`."""

import sys
from argparse import Namespace

from harness.base.errors import COULD_NOT_TELL, VERDICT_CHANGED, InputError
from harness.cli import output
from harness.cli.display import is_terminal

from .options import options_with_progress


def _parse_service(text: str) -> object:
    """Read the value of --service, which is written in YAML as in a recipe."""
    from harness.recipes.document import Document, ParseError

    try:
        return Document(f"service: {text}".encode()).content["service"]
    except ParseError as fault:
        raise InputError(f"--service: {fault}") from None


def _recipe_keys(arguments: Namespace) -> dict[str, object]:
    """Return the flags that say how the tests are run, as the keys of a recipe."""
    from harness.reports.parsing.flags import parse_env_flags

    services = [_parse_service(text) for text in arguments.service]
    env = {}
    for name, value in parse_env_flags(arguments.env).items():
        # A variable that was given several times has a list of values, and the last one counts.
        env[name] = value if isinstance(value, str) else value[-1]
    return {
        "env": env,
        "services": services,
        "system": arguments.system,
        "timeout": arguments.timeout,
        "variant": arguments.variant or "cpu",
        "limits": {"memory": arguments.memory, "cpus": arguments.cpus},
    }


def culprit(arguments: Namespace) -> int:
    from harness.commands.culprit import culprit
    from harness.results.pages import upgrade as upgrade_page

    keys = _recipe_keys(arguments)
    with options_with_progress(arguments) as options:
        upgrade = culprit(
            arguments.command,
            options,
            good=arguments.good,
            bad=arguments.bad,
            python=arguments.python,
            groups=arguments.group,
            without_groups=arguments.no_group,
            requirements=arguments.packages,
            requirements_files=arguments.requirements_files,
            keys=keys,
            budget=arguments.budget,
            commits=arguments.commits,
            report=arguments.report,
            report_folder=arguments.reports,
        )
    if arguments.format == "markdown":
        output.write(upgrade_page.as_markdown(upgrade))
    elif arguments.format == "json":
        output.write_value(upgrade)
    if is_terminal(sys.stdout):
        output.print_remarks([""], arguments)
    output.print_remarks(upgrade_page.terminal_lines(upgrade), arguments)
    if upgrade.causes:
        return VERDICT_CHANGED
    if upgrade.nothing_broke:
        return 0
    return COULD_NOT_TELL
