"""Each command's flags and help. This imports little, so that --help is quick.

It uses argparse and shtab because importing cyclopts alone takes nearly all of the 0.3 s that --help may take.
"""

import argparse
import re
import sys
from typing import Any

from harness.base.version import __version__

from . import arguments as shared
from .arguments import CommandBuilder, positive_integer, seconds

_EPILOG = """\
examples:
  repro try issue.md                       on which releases does this reported bug happen?
  repro try bug.py --with 'click>=8.2'     the same for a script
  repro culprit -- pytest                  which upgrade broke my tests?
  repro matrix int64_mean                  run a recipe on each version that it lists
  repro recheck                            run each recipe on the releases that are new
  repro check int64_mean ~/src/accelerate  does this checkout have the bug?

words:
  probe    a small program that shows a bug
  recipe   a YAML file that names a probe, the bug's symptom, and the versions to try
  cell     one combination of versions and settings, which is run 3 times

exit status:
  0    done, whether or not the bug showed
  1    recheck: a verdict changed; check: the bug is there; culprit: an upgrade broke the tests;
       --expect: another verdict
  2    bad input
  3    an infrastructure error: the engine, the package index or the disk
  125  check and culprit: the runs could not tell
  130  interrupted

environment variables:
  REPRO_CACHE, REPRO_CACHE_LIMIT, REPRO_ENGINE, REPRO_MOUNT, REPRO_GPUS, REPRO_IMAGE_NAME,
  REPRO_REGISTRY, REPRO_TORCH_INDEX, REPRO_CONDA_CHANNEL, REPRO_TIMEOUT, NO_COLOR
"""
_REPOSITORY = "https://github.com/OWNER/REPO"
_ISSUE = f"{_REPOSITORY}/issues/123"
# These take the user's own command after "--".
_DIFFERS = ("true", "training", "ranks")
_TAKE_A_COMMAND = ("shell", "culprit")


def _add_try_packages(command: CommandBuilder) -> None:
    command.group("which versions to try")
    text = "a package and its releases, as in 'click>=8.2'; the first is the package under test"
    command.repeated("--with", "PACKAGE", text, dest="packages")
    command.repeated("--pin", "PACKAGE", "a package that is the same in every run, as in numpy==2.1.0")
    command.argument("--freeze", "FILE", "the output of the reporter's `pip freeze`", is_path=True)
    text = "which releases of a range: all, minors, majors or a number (default: all, or minors of a long history)"
    command.argument("--pick", "HOW", text)
    command.repeated("--python", "X.Y", "the version of Python (default: auto, one that suits each release)")
    text = "install dependencies as they were on this day: a date, latest, or release (each release's own date)"
    command.argument("--as-of", "DAY", text)


def _add_try_script(command: CommandBuilder) -> None:
    command.group("what to run, and how")
    command.argument("--probe", "FILE", "run this script instead of the report's own code", is_path=True)
    shared.add_model(command)
    text = "what starts the script: python, or torchrun:N, accelerate:N or deepspeed:N for N processes"
    command.repeated("--launcher", "LAUNCHER", text)
    shared.add_variant(command, default="GPUs if the code needs them, simulated if this machine has too few")
    text = "use a small model with random weights for this one on the Hub; LIKE is an open model of the same kind"
    command.repeated("--stand-in", "NAME[=LIKE]", text)
    command.repeated("--env", "NAME=VALUE", "an environment variable")
    command.repeated("--arg", "WORD", "an argument for the script, as in --arg=--verbose")
    command.repeated("--file", "PATH", "a file or folder beside the script that it needs", is_path=True)
    command.argument("--timeout", "SECONDS", "a run that takes longer counts as a hang (default: 60; for a report, 20)")


def _add_try_symptom(command: CommandBuilder) -> None:
    command.group("what the bug is", "By default, it is the failure that the report pastes, or the way a script fails.")
    command.argument("--raises", "NAME", "the script raises this exception")
    command.argument("--warns", "NAME", "it issues this warning")
    command.argument("--message", "TEXT", "the message of that exception or warning contains this text")
    command.argument("--output", "TEXT", "it prints this text somewhere")
    command.argument("--prints", "LINES", "it prints exactly these lines, which are a wrong value")
    command.argument("--instead-of", "RIGHT", "what it should print instead, or the error that it should raise")
    command.flag("--desync", "its ranks disagree on a collective")

    command.group("if the bug shows only in a comparison")
    text = "it takes this many times as long as the baseline (default: 1.5)"
    command.argument("--slower", "FACTOR", text, nargs="?", const="1.5")
    text = "it takes this many times as much memory as the baseline (default: 2)"
    command.argument("--more-memory", "FACTOR", text, nargs="?", const="2")
    text = "its output differs from the baseline's; or its `training` does; or its `ranks` differ from each other"
    command.argument("--differs", "WHAT", text, nargs="?", const="true", choices=_DIFFERS)
    text = """the baseline: a release (default: one that the report says works, or the oldest), or another way to run
        each release, such as 'launcher=python args="--batch 8"'"""
    command.argument("--than", "BASELINE", text)
    text = "the relative error that counts for --differs training or ranks (default: by the dtype)"
    command.argument("--tolerance", "ERROR", text)


def _add_try(commands: Any) -> None:
    command = CommandBuilder(
        commands,
        "try",
        "find which releases have the bug of a report or a script, and draft a recipe",
        usage="repro try REPORT [options]",
        examples=[
            "issue.md",
            _ISSUE,
            f"{_ISSUE} --probe mine.py --forward --format summary",
            "bug.py --with 'click>=8.2'",
            "test_bug.py --with flask --freeze reporter.txt",
            "hang.py --with 'accelerate>=1.14' --pin torch==2.15.0 --launcher torchrun:2 --timeout 20",
        ],
    )
    text = "an issue's URL or a file with its text (- is stdin), a script, a pytest file or a notebook"
    command.argument("report", "REPORT", f"{text}. Most reports need no option", is_path=True)
    _add_try_packages(command)
    _add_try_script(command)
    _add_try_symptom(command)
    command.group("how far to search")
    shared.add_forward(command)
    shared.add_main(command)
    command.flag("--commits", "also find the commits that introduced and fixed the bug")
    command.flag("--shrink", "also make the script as small as possible")
    command.argument("--budget", "SECONDS", "stop after this long, and print what is known so far", type=seconds)
    shared.add_max_download(command)
    command.flag("--explain", "print what each statement did on each release, and the rule that decided the answer")
    command.argument("--save", "FILE", "where to save the recipe (default: recipes/NAME.yaml)", is_path=True)
    shared.add_run_options(command)


def _add_culprit(commands: Any) -> None:
    command = CommandBuilder(
        commands,
        "culprit",
        "find which upgraded package broke this project's tests",
        usage="repro culprit [options] -- COMMAND",
        examples=[
            "-- pytest",
            "--good v1.4 --bad HEAD -- pytest tests/test_web.py",
            "--good old.txt --bad new.txt --report -- pytest",
            "--good 2025-06-01 --bad 2025-12-01 -- python check.py",
        ],
    )
    command.group("the upgrade")
    text = "the packages before it: a git ref, a lock or requirements file, or a date (default: HEAD)"
    command.argument("--good", "SIDE", text, default="HEAD", is_path=True)
    command.argument("--bad", "SIDE", "the packages after it (default: the lock file as it is now)", is_path=True)
    command.group("what the tests need")
    command.argument("--python", "X.Y", "the version of Python (default: the project's own)")
    command.repeated("--group", "NAME", "a dependency group or extra, besides those that the tests seem to need")
    command.repeated("--no-group", "NAME", "a dependency group or extra to leave out")
    command.repeated("--with", "PACKAGE", "another package, as in 'pytest-mock>=3'", dest="packages")
    command.repeated("-r", "FILE", "another requirements file", dest="requirements_files", is_path=True)
    command.repeated("--env", "NAME=VALUE", "an environment variable, whose value is hidden in all output")
    command.repeated("--service", "SERVER", "a server, as in a recipe: redis, or '{postgres: {port: 5433}}'")
    command.repeated("--system", "PACKAGE", "a package from conda-forge, or compiler")
    command.repeated("--fetch", "HOST", "allow downloads of the lock's packages from this git host or index")
    shared.add_variant(command, default="cpu", variants=("cpu", "cuda-sim"))
    command.group("limits for each run of the command")
    command.argument("--timeout", "SECONDS", "default: 600", type=seconds, default=600)
    command.argument("--memory", "SIZE", "default: 4g", default="4g")
    command.argument("--cpus", "N", "default: 1", type=float)
    command.group("how far to search")
    command.argument("--budget", "SECONDS", "stop after this long, and print what is known so far", type=seconds)
    shared.add_commits(command)
    command.group("output")
    command.flag("--report", "draft an issue for the package's maintainers, with none of your code")
    text = "the folder for that draft (default: one outside the project)"
    command.argument("--results", "DIR", text, dest="reports", is_path=True)
    shared.add_format(command, ("table", "markdown", "json"))
    command.group("running")
    command.argument("--runs", "N", "how many runs confirm a result (default: 3)", type=int)
    shared.add_machines(command)


def _add_triage(commands: Any) -> None:
    command = CommandBuilder(
        commands,
        "triage",
        "try each open issue of a repository, and say which can be closed",
        usage="repro triage URL [options]",
        examples=[_REPOSITORY, f"{_REPOSITORY} --label bug --main --comment"],
    )
    command.argument("address", "URL", "a repository on GitHub, or one of its issues")
    command.group("which issues")
    command.repeated("--label", "LABEL", "only issues with this label")
    command.argument("--limit", "N", "only the N newest issues", type=positive_integer)
    command.group("comments")
    command.flag("--comment", "keep one comment on each issue whose bug was reproduced; needs GITHUB_TOKEN")
    command.flag("--only-fixes", "with --comment: only on issues that are fixed")
    command.flag("--ask", "with --comment: also say what is missing on issues that could not be run")
    command.group("how far to search")
    shared.add_forward(command)
    shared.add_main(command)
    shared.add_model(command)
    command.argument("--budget", "SECONDS", "the time for each issue (default: 600)", type=seconds, default=600)
    shared.add_max_download(command)
    command.argument("--deadline", "SECONDS", "the time for all issues; the next call continues", type=seconds)
    shared.add_run_options(command, formats=("table", "json"))


def _add_rulings(commands: Any) -> None:
    review = CommandBuilder(commands, "review", 'show each "changed" answer, and accept or dismiss it with one key')
    shared.add_results(review)
    shared.add_engine(review)
    shared.add_inputs(review)

    what = "a record's name, or an issue's URL"
    summary = "record that a release's new behaviour is the fix"
    accept = CommandBuilder(commands, "accept", summary, examples=["widget_123", f"{_ISSUE} --close"])
    accept.argument("what", "WHAT", what)
    accept.flag("--close", "also comment on the issue and close it; needs GITHUB_TOKEN")
    shared.add_results(accept)
    shared.add_engine(accept)
    shared.add_inputs(accept)

    summary = "record that an answer is not about the bug, or that there is no bug"
    dismiss = CommandBuilder(commands, "dismiss", summary, examples=[_ISSUE])
    dismiss.argument("what", "WHAT", what)
    shared.add_results(dismiss)


def _add_matrix(commands: Any) -> None:
    command = CommandBuilder(
        commands,
        "matrix",
        "run every cell of a recipe, and print the table",
        examples=["int64_mean", "bugs/flag.yaml --runs 10 --expect not-reproduced", "int64_mean --candidate fix.patch"],
    )
    shared.add_recipe(command)
    command.flag("--resume", "run only the cells that have no current verdict")
    command.flag("--dry-run", "list the cells and the size of the download, and run nothing")
    shared.add_main(command)
    text = "exit 1 unless every cell that can be run (with --candidate, every candidate) has this verdict"
    shared.add_expect(command, text)
    shared.add_candidates(command)
    shared.add_run_options(command)


def _add_recheck(commands: Any) -> None:
    summary = "run recipes on the releases that are new, and exit 1 if a verdict changed"
    command = CommandBuilder(commands, "recheck", summary, examples=["", "int64_mean"])
    text = "default: all that have a record or are in ./recipes"
    command.argument("recipes", "RECIPE", text, nargs="*", is_path=True)
    shared.add_main(command)
    text = "also exit 1 unless the newest release that can be run (with --candidate, every candidate) has this verdict"
    shared.add_expect(command, text)
    shared.add_candidates(command)
    shared.add_run_options(command)


def _add_bisect(commands: Any) -> None:
    command = CommandBuilder(
        commands,
        "bisect",
        "find the releases that introduced and fixed a bug, and whether a dependency caused it",
        examples=[
            "int64_mean",
            "flag.yaml --from 8.3.0",
            "flag.yaml --commits",
            "flask.yaml --dates 2023-06-01 2023-12-01",
        ],
    )
    shared.add_recipe(command)
    text = "a release that has the bug (default: one from the record or the recipe)"
    command.argument("--from", "VERSION", text, dest="start")
    text = "find which dependency broke one release, between a day on which it worked and one on which it did not"
    command.argument("--dates", ("GOOD", "BAD"), text, nargs=2)
    shared.add_commits(command)
    command.argument("--good", "REF", "with --commits and --bad: a commit without the bug. No release is needed then")
    command.argument("--bad", "REF", "a commit with the bug")
    shared.add_forward(command)
    shared.add_run_options(command)


def _add_shrink(commands: Any) -> None:
    summary = "print the smallest probe that still shows a recipe's bug"
    command = CommandBuilder(commands, "shrink", summary, examples=["bug", "bug --save", "bug --test > test_bug.py"])
    shared.add_recipe(command)
    command.flag("--save", "make it the recipe's probe, and keep the old one beside it")
    command.flag("--test", "print it as a pytest file, which fails on the affected release and passes on a clean one")
    command.argument("--budget", "SECONDS", "the time for all attempts (default: 600)", type=seconds, default=600)
    shared.add_run_options(command, formats=("table",))


def _add_check(commands: Any) -> None:
    summary = "say whether a checkout has the bug: exit 0 if not, 1 if so, and 125 if the runs could not tell"
    examples = ["flag.yaml", "flag.yaml ~/src/click@main", "flag.yaml fix.patch"]
    command = CommandBuilder(commands, "check", summary, examples=examples)
    shared.add_recipe(command)
    text = "a checkout, git ref, URL@REF, pull request's URL, wheel or patch (default: .)"
    command.argument("source", "SOURCE", text, nargs="?", default=".", is_path=True)
    shared.add_variant(command, default="the recipe's")
    shared.add_run_options(command, formats=("table", "json"))


def _add_sharing(commands: Any) -> None:
    summary = "write tables, notes for issues and a static site from the records"
    publish = CommandBuilder(commands, "publish", summary, examples=["", "--format csv > results.csv"])
    shared.add_results(publish)
    shared.add_format(publish)

    summary = "write a folder that reproduces one cell with Docker alone"
    examples = ["int64_mean 1.16.0", "int64_mean latest --where launcher=python"]
    export = CommandBuilder(commands, "export", summary, examples=examples)
    shared.add_cell(export)
    export.argument("--to", "DIR", "a new or empty folder (default: RECIPE-VERSION)", is_path=True)
    export.flag("--no-wheels", "leave the wheels out; the build then downloads them")
    shared.add_inputs(export)

    summary = "open a shell in a recipe's cell or a package's release, or run the command after --"
    examples = ["int64_mean 1.16.0", "click 8.2.1 -- python -c 'import click'"]
    shell = CommandBuilder(commands, "shell", summary, examples=examples)
    shared.add_cell(shell)
    shared.add_inputs(shell)


def _add_tools(commands: Any) -> None:
    doctor = CommandBuilder(commands, "doctor", "check what this machine can do, and say how to fix what it cannot")
    shared.add_engine(doctor)

    summary = "free the cache and the images that the harness stored"
    prune = CommandBuilder(commands, "prune", summary, examples=["--dry-run", ""])
    prune.flag("--dry-run", "only show what would be freed")
    prune.flag("--all", "also remove the images that another REPRO_CACHE uses")

    CommandBuilder(
        commands, "skill", "print instructions for a coding agent that writes probes", examples=["> SKILL.md"]
    )
    CommandBuilder(
        commands, "schema", "print the JSON Schema of recipes, for editors", examples=["> recipe.schema.json"]
    )

    examples = ["bash > ~/.local/share/bash-completion/completions/repro"]
    completion = CommandBuilder(commands, "completion", "print a script for shell completion", examples=examples)
    completion.argument("shell", None, "the shell", choices=("bash", "zsh", "fish", "tcsh"))


def build() -> argparse.ArgumentParser:
    """Build the parser for all commands."""
    parser = argparse.ArgumentParser(
        prog="repro",
        description="Find on which versions of a Python package a bug happens, with evidence that anyone can rerun.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"repro-harness {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _add_try(commands)
    _add_culprit(commands)
    _add_triage(commands)
    _add_rulings(commands)
    _add_matrix(commands)
    _add_recheck(commands)
    _add_bisect(commands)
    _add_shrink(commands)
    _add_check(commands)
    _add_sharing(commands)
    _add_tools(commands)
    return parser


def _hint_for(unknown_word: str, arguments: argparse.Namespace) -> str:
    """Return advice to append to the error about an unknown argument, or nothing."""
    from difflib import get_close_matches

    if unknown_word.startswith("-"):
        # The help has each option at the start of a line.
        known_flags = re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", arguments.parser.format_help())
        close_flags = get_close_matches(unknown_word.partition("=")[0], known_flags, n=1)
        if close_flags:
            return f". Did you mean {close_flags[0]}?"
    if arguments.action in _TAKE_A_COMMAND:
        return ". Put -- before the command"
    return ""


def _with_explicit_differs(words: list[str]) -> list[str]:
    """Keep a bare --differs from taking the next word, as in `repro try --differs bug.py`."""
    return [
        "--differs=true" if word == "--differs" and following not in _DIFFERS else word
        for word, following in zip(words, [*words[1:], ""], strict=True)
    ]


def parse(words: list[str]) -> argparse.Namespace:
    """Parse the command line. On an error or after --help, this prints and exits."""
    parser = build()
    if not words:
        parser.print_help(sys.stderr)
        parser.exit(2)
    users_command = []
    if words[0] in _TAKE_A_COMMAND and "--" in words:
        separator = words.index("--")
        users_command = words[separator + 1 :]
        words = words[:separator]
    arguments, unknown = parser.parse_known_args(
        _with_explicit_differs(words), argparse.Namespace(command=users_command)
    )
    if unknown:
        hint = _hint_for(unknown[0], arguments)
        arguments.parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    return arguments
