"""Building blocks for the parser: a command's argument groups, and the flags that several commands share."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

ALL_FORMATS = ("table", "markdown", "json", "summary", "csv", "junit")
_VERDICTS = ("reproduced", "not-reproduced", "flaky", "other-failure", "untestable")
# How shtab completes the name of a file in each shell.
_FILE_COMPLETION = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}


def seconds(text: str) -> float:
    """Parse a flag's value as a number of seconds above 0."""
    if not re.fullmatch(r"\d{1,7}(\.\d+)?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return float(text)


def positive_integer(text: str) -> int:
    """Parse a flag's value as a whole number above 0."""
    if not re.fullmatch(r"[1-9]\d{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


class CommandBuilder:
    """Adds one command to the parser, and then its arguments. Each option goes under the heading last set by `group`.

    For example:

        command = CommandBuilder(commands, "prune", "free the cache", examples=["--dry-run"])
        command.flag("--dry-run", "only show what would be freed")
    """

    def __init__(
        self, commands: Any, name: str, summary: str, *, examples: Sequence[str] = ("",), usage: str | None = None
    ) -> None:
        example_lines = [f"  repro {name} {example}".rstrip() for example in examples]
        self._parser: argparse.ArgumentParser = commands.add_parser(
            name,
            help=summary,
            usage=usage,
            description=summary[0].upper() + summary[1:] + ".",
            epilog="\n".join(["examples:", *example_lines]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self._parser.set_defaults(action=name, parser=self._parser)
        self._group: Any = self._parser
        self.flag("--debug", "log each step to stderr, with the traceback of any error")

    def group(self, title: str, description: str | None = None) -> None:
        """Start a new heading in the command's help."""
        self._group = self._parser.add_argument_group(title, description)

    def argument(self, name: str, metavar: Any, text: str, *, is_path: bool = False, **settings: Any) -> None:
        """Add an argument that takes a value. `settings` are argparse's."""
        action = self._group.add_argument(name, metavar=metavar, help=text, **settings)
        if is_path:
            action.complete = _FILE_COMPLETION

    def flag(self, name: str, text: str) -> None:
        """Add an option that takes no value."""
        self._group.add_argument(name, action="store_true", help=text)

    def repeated(self, name: str, metavar: str, text: str, **settings: Any) -> None:
        """Add an option that may be given several times."""
        self.argument(name, metavar, f"{text}; may be repeated", action="append", default=[], **settings)

    def optional_repository(self, name: str, text: str) -> None:
        """Add an option that is False if absent, True if given alone, and otherwise a repository's path or URL."""
        self.argument(name, "REPO", text, nargs="?", const=True, default=False, is_path=True)


def add_recipe(command: CommandBuilder) -> None:
    text = "a recipe's name (in ./recipes, or shipped with the harness) or its path"
    command.argument("recipe", "RECIPE", text, is_path=True)


def add_results(command: CommandBuilder) -> None:
    text = "the folder for records and tables (default: results)"
    command.argument("--results", "DIR", text, default="results", is_path=True)


def add_engine(command: CommandBuilder) -> None:
    text = "what runs the containers (default: auto, which is Docker or Podman, or else bubblewrap)"
    command.argument("--engine", None, text, choices=("auto", "docker", "bubblewrap"), default="auto")


def add_format(command: CommandBuilder, formats: Sequence[str] = ALL_FORMATS) -> None:
    text = "what to print (default: table)"
    if "summary" in formats:
        text += "; json is the whole record, and summary is a short JSON answer"
    command.argument("--format", None, text, choices=formats, default="table")


def add_machines(command: CommandBuilder) -> None:
    """Add the options that say where containers run, and how many at once."""
    command.argument("--jobs", "N", "how many runs at once (default: as cores and memory allow)", type=int)
    add_engine(command)
    command.argument("--scheduler", "ADDRESS", "run on the workers of this Dask scheduler")


def add_inputs(command: CommandBuilder) -> None:
    command.group("models, data sets and files that a probe needs")
    command.repeated("--fetch", "HOST", "allow downloads from this host")
    command.flag("--hub-token", "send your Hugging Face token to the Hub, for gated or private repositories")
    command.argument("--max-input", "SIZE", "the limit on their total size (default: 2g)")


def add_run_options(command: CommandBuilder, formats: Sequence[str] = ALL_FORMATS) -> None:
    """Add the options of every command that runs a recipe's cells."""
    command.group("output")
    add_results(command)
    add_format(command, formats)
    command.flag("--verbose", "also print every cell and remark")
    command.group("running")
    command.argument("--runs", "N", "how often each cell is run (default: the recipe's number, or 3)", type=int)
    add_machines(command)
    command.flag("--no-fork", "start every run anew, and fork none from a process that has done its imports")
    command.flag("--relock", "resolve the packages again, instead of using the saved locks")
    add_inputs(command)


def add_variant(command: CommandBuilder, default: str, variants: Sequence[str] = ("cpu", "cuda", "cuda-sim")) -> None:
    text = f"what to run on; cuda-sim simulates GPUs on the CPU (default: {default})"
    command.argument("--variant", None, text, choices=variants)


def add_candidates(command: CommandBuilder) -> None:
    text = "also try this fix: a patch, checkout, wheel, git URL@REF or pull request's URL"
    command.repeated("--candidate", "FIX", text, is_path=True)


def add_expect(command: CommandBuilder, text: str) -> None:
    command.argument("--expect", "VERDICT", text, choices=_VERDICTS)


def add_main(command: CommandBuilder) -> None:
    text = "also run the newest commit of the default branch (default REPO: the issue's, or the package's own)"
    command.optional_repository("--main", text)


def add_commits(command: CommandBuilder) -> None:
    text = "also find the commit; REPO is a path or URL (default: the one in the package's metadata)"
    command.optional_repository("--commits", text)


def add_forward(command: CommandBuilder) -> None:
    command.flag("--forward", "look only for the fix, and not for the release that introduced the bug")


def add_max_download(command: CommandBuilder) -> None:
    text = "with a torch in the cache, download up to this much more for one release without asking (default: 1g)"
    command.argument("--max-download", "SIZE", text, default="1g")


def add_model(command: CommandBuilder) -> None:
    text = "if the report's own code does not show the bug, ask this language model at OPENAI_BASE_URL for a script"
    command.argument("--model", "NAME", text)


def add_cell(command: CommandBuilder) -> None:
    """Add the arguments that pick one cell of a recipe."""
    add_recipe(command)
    command.argument("version", "VERSION", "a release of the package under test, or latest")
    text = "pick a column of the table: python=3.11, launcher=torchrun:2, a package or a variable"
    command.repeated("--where", "AXIS=VALUE", text)
    command.argument("--workaround", "NAME", "apply this workaround of the recipe")
    add_results(command)
    add_engine(command)
