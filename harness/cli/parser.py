"""Commands, flags and their help. It imports little, so that --help is quick."""

import argparse
import re
import sys
from typing import Any

from harness.base.version import __version__

_VERDICTS = ("reproduced", "not-reproduced", "flaky", "other-failure", "untestable")
_FORMATS = ("table", "markdown", "json", "summary", "csv", "junit")
_EPILOG = """\
examples:
  repro try issue.md                      a bug report as it was filed
  repro try bug.py --with 'click>=8.2'    a script from a bug report, across releases
  repro culprit -- pytest                 which upgrade broke my tests?
  repro matrix int64_mean                 every cell of a recipe
  repro recheck                           whatever is new, for every recipe
  repro check int64_mean ~/src/accelerate does this checkout have the bug?

exit status: 0 done, whatever the verdicts; 1 news; 2 bad input; 3 trouble with the machine; 130 interrupted
settings:    REPRO_CACHE, REPRO_REGISTRY, REPRO_TORCH_INDEX, REPRO_CONDA_CHANNEL, REPRO_GPUS, REPRO_TIMEOUT,
             REPRO_ENGINE, REPRO_MOUNT, REPRO_IMAGE_NAME, REPRO_CACHE_LIMIT, NO_COLOR
"""
_FILE = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,7}(\.\d+)?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return float(text)


def _positive(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


class _Command:
    def __init__(self, commands: Any, name: str, summary: str, *examples: str, action: str | None = None) -> None:
        self.parser: argparse.ArgumentParser = commands.add_parser(
            name,
            help=summary,
            description=summary[0].upper() + summary[1:] + ".",
            epilog="examples:\n" + "\n".join(f"  repro {name} {example}".rstrip() for example in examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.parser.set_defaults(action=action or name, parser=self.parser)
        self.flag("--debug", "log each step to stderr, with the traceback of any error")

    def add(self, name: str, metavar: str | None, text: str, *, file: bool = False, **settings: Any) -> None:
        action = self.parser.add_argument(name, metavar=metavar, help=text, **settings)
        if file:
            action.complete = _FILE  # type: ignore[attr-defined]

    def flag(self, name: str, text: str) -> None:
        self.parser.add_argument(name, action="store_true", help=text)

    def many(self, name: str, metavar: str, text: str, **settings: Any) -> None:
        self.add(name, metavar, text + "; may be repeated", action="append", default=[], **settings)

    def recipe(self) -> None:
        self.add("recipe", "RECIPE", "a name (in ./recipes, or shipped with the harness) or a path", file=True)

    def results(self) -> None:
        self.add("--results", "DIR", "where records are kept (default: results)", default="results", file=True)

    def engine(self) -> None:
        text = "auto is Docker or Podman, else bubblewrap"
        self.add("--engine", None, text, choices=("auto", "docker", "bubblewrap"), default="auto")

    def format(self, choices: tuple[str, ...] = _FORMATS) -> None:
        self.add(
            "--format",
            None,
            "what to print" + "; json is the record, and summary its gist" * ("summary" in choices),
            choices=choices,
            default="table",
        )

    def running(self, formats: tuple[str, ...] = _FORMATS) -> None:
        self.results()
        self.format(formats)
        self.add("--runs", "N", "runs per cell (default: the recipe's, or 3)", type=int)
        self.add("--jobs", "N", "runs at once (default: as cores and memory allow)", type=int)
        self.engine()
        self.add("--scheduler", "ADDRESS", "run on the workers of this Dask scheduler")
        self.flag("--verbose", "also print every cell and remark")
        self.flag("--relock", "resolve again instead of using the saved locks")
        self.inputs()

    def inputs(self) -> None:
        self.many("--fetch", "HOST", "let this machine fetch the recipe's inputs from this host")
        self.flag("--hub-token", "send your Hugging Face token to the Hub, for gated or private inputs")
        self.add("--max-input", "SIZE", "the most that a recipe's inputs may come to (default: 2g)")

    def candidates(self) -> None:
        self.many("--candidate", "FIX", "a patch, checkout, wheel, git URL@REF or pull request's URL to try", file=True)

    def main(self) -> None:
        text = "also run the head of the default branch (default REPO: the issue's, or that in the subject's metadata)"
        self.add("--main", "REPO", text, nargs="?", const=True, default=False, file=True)

    def forward(self) -> None:
        self.flag("--forward", "look only for the fix, and not for the release that brought the bug")

    def model(self) -> None:
        self.add("--model", "NAME", "where no reading stands, ask this model at OPENAI_BASE_URL for a probe")

    def cell(self) -> None:
        self.recipe()
        self.add("version", "VERSION", "a release of the subject, or latest")
        self.many("--where", "AXIS=VALUE", "pick a series: python=3.11, launcher=torchrun:2, a package or a variable")
        self.add("--workaround", "NAME", "with this workaround applied")
        self.results()
        self.inputs()


def _add_try(commands: Any) -> None:
    command = _Command(
        commands,
        "try",
        "find which releases have the bug of a report or a script, and draft a recipe",
        "issue.md",
        "https://github.com/OWNER/REPO/issues/123",
        "https://github.com/OWNER/REPO/issues/123 --probe mine.py --forward --format summary",
        "bug.py --with 'click>=8.2'",
        "test_bug.py --with flask --freeze reporter.txt",
        "hang.py --with 'accelerate>=1.14' --pin torch==2.15.0 --launcher torchrun:2 --timeout 20",
        action="try_it",
    )
    command.add(
        "report",
        "REPORT",
        "an issue's text or URL (- is stdin), a session, a script, a pytest file or a notebook",
        file=True,
    )
    command.many(
        "--with", "PACKAGE", "the releases to try, as in 'click>=8.2'; the first is the subject", dest="packages"
    )
    command.many("--pin", "PACKAGE", "a package that is the same in every cell")
    command.add("--freeze", "FILE", "the reporter's `pip freeze`", file=True)
    command.add("--pick", "HOW", "all, minors, majors or a number (default: all of a range, minors without one)")
    command.many("--python", "X.Y", "the Python (default: auto, the one that suits each release)")
    command.many("--launcher", "LAUNCHER", "python, torchrun:N or accelerate:N")
    command.many("--env", "NAME=VALUE", "an environment variable")
    command.many("--arg", "WORD", "an argument for the script, as in --arg=--verbose")
    command.many("--file", "PATH", "a file or folder beside the script that it needs", file=True)
    command.add("--as-of", "DAY", "whose dependencies: release, latest or a date")
    command.add("--timeout", "SECONDS", "after which a run counts as a hang (default: 60)")
    command.add("--raises", "NAME", "the bug is this exception (default: what the report shows, or how a script fails)")
    command.add("--warns", "NAME", "the bug is this warning")
    command.add("--message", "TEXT", "what that exception's or warning's message holds")
    command.add("--output", "TEXT", "the bug is that the script prints this")
    command.add("--prints", "LINES", "the bug is that it prints these very lines: a wrong value")
    command.add("--instead-of", "RIGHT", "what it should print instead, or the name of the error that it should raise")
    for flag, what, usual in (
        ("--slower", "takes this many times as long", "1.5"),
        ("--more-memory", "takes this many times the memory", "2"),
    ):
        command.add(flag, "FACTOR", f"the bug is that it {what} (default: {usual})", nargs="?", const=usual)
    command.flag("--differs", "the bug is that it prints something else")
    command.add(
        "--than", "VERSION", "the release to compare with (default: one that a report calls fine, or the oldest)"
    )
    command.add("--probe", "FILE", "run this script in the place of the report's own code", file=True)
    command.forward()
    command.flag("--explain", "also print what each statement did on each release, and the rule that decided")
    command.add("--save", "FILE", "where the draft goes (default: recipes/SCRIPT.yaml)", file=True)
    command.main()
    command.flag("--commits", "go on to the commits that brought and cured the bug")
    command.flag("--shrink", "make the probe as small as its bug allows")
    command.model()
    command.add("--budget", "SECONDS", "end after this long, with what is known so far", type=_seconds)
    command.running()


def _add_triage(commands: Any) -> None:
    address = "https://github.com/OWNER/REPO"
    summary = "try each open issue of a repository, and say which can be closed"
    command = _Command(commands, "triage", summary, address, f"{address} --label bug --main --comment")
    command.add("address", "URL", "a repository on GitHub, or one of its issues")
    command.many("--label", "LABEL", "only issues with this label")
    command.add("--limit", "N", "only the N newest issues", type=_positive)
    command.main()
    command.flag("--comment", "keep one comment on each confirmed issue; needs GITHUB_TOKEN")
    command.flag("--only-fixes", "with --comment: only on issues that are fixed")
    command.flag("--ask", "with --comment: also ask for a script where nothing could be run")
    command.forward()
    command.model()
    command.add("--budget", "SECONDS", "for each issue (default: 600)", type=_seconds, default=600)
    command.add("--deadline", "SECONDS", "end the whole call after this long; the next one goes on", type=_seconds)
    command.running(formats=("table", "json"))


def _add_rulings(commands: Any) -> None:
    issue, what = "https://github.com/OWNER/REPO/issues/123", "a record's name, or an issue's URL"
    command = _Command(commands, "review", "show each change that waits for a ruling, and take one key for it", "")
    command.results()
    command.engine()

    command = _Command(
        commands, "accept", "rule that a change is the fix, and watch it", "widget_123", f"{issue} --close"
    )
    command.add("what", "WHAT", what)
    command.flag("--close", "also comment on the issue and close it; needs GITHUB_TOKEN")
    command.results()
    command.engine()

    command = _Command(commands, "dismiss", "rule that an answer is not about the bug, or that there is none", issue)
    command.add("what", "WHAT", what)
    command.results()


def _add_culprit(commands: Any) -> None:
    command = _Command(
        commands,
        "culprit",
        "find which upgraded package broke this project's tests; their command comes after --",
        "-- pytest",
        "--good v1.4 --bad HEAD -- pytest tests/test_web.py",
        "--good old.txt --bad new.txt --report -- pytest",
        "--good 2025-06-01 --bad 2025-12-01 -- python check.py",
    )
    command.add("--good", "SIDE", "a git ref, a lock's file, or a day (default: HEAD)", default="HEAD", file=True)
    command.add("--bad", "SIDE", "the same (default: the lock as it is now)", file=True)
    command.add("--python", "X.Y", "the Python (default: the project's own)")
    command.many("--group", "NAME", "a dependency group or an extra, beside those that the tests seem to need")
    command.many("--no-group", "NAME", "a dependency group or an extra to leave out")
    command.many("--with", "PACKAGE", "a further package that the tests need, as in 'pytest-mock>=3'", dest="packages")
    command.many("-r", "FILE", "a further file of requirements", dest="requirements_files", file=True)
    command.many("--env", "NAME=VALUE", "an environment variable, whose value is hidden in all output")
    command.many("--service", "SERVER", "a server, as in a recipe: redis, or '{postgres: {port: 5433}}'")
    command.many("--system", "PACKAGE", "a package of conda-forge, or compiler")
    command.add("--timeout", "SECONDS", "for each run of the command (default: 600)", type=_seconds, default=600)
    command.add("--memory", "SIZE", "for each run of the command (default: 4g)", default="4g")
    command.add("--cpus", "N", "for each run of the command (default: 1)", type=float)
    command.add("--budget", "SECONDS", "end after this long, with what is known so far", type=_seconds)
    text = "go on to the commit; REPO is a path or URL (default: the one in the package's metadata)"
    command.add("--commits", "REPO", text, nargs="?", const=True, default=False, file=True)
    command.flag("--report", "draft an issue for the package's maintainers, with none of your code")
    command.add("--results", "DIR", "where that draft goes (default: outside the project)", dest="reports", file=True)
    command.format(("table", "markdown", "json"))
    command.add("--runs", "N", "runs that confirm a result (default: 3)", type=int)
    command.add("--jobs", "N", "runs at once (default: as cores and memory allow)", type=int)
    command.engine()
    command.add("--scheduler", "ADDRESS", "run on the workers of this Dask scheduler")
    command.many("--fetch", "HOST", "let this machine fetch a lock's packages from git or an index on this host")


def _add_shrink(commands: Any) -> None:
    summary = "print the smallest probe that keeps a recipe's bug"
    command = _Command(commands, "shrink", summary, "bug", "bug --save", "bug --test > test_bug.py")
    command.recipe()
    command.flag("--save", "make it the recipe's probe, and keep the old one beside it")
    command.flag("--test", "print it as a pytest file, which fails on the affected release and passes on a clean one")
    command.add("--budget", "SECONDS", "for the attempts (default: 600)", type=_seconds, default=600)
    command.running(formats=("table",))


def build() -> argparse.ArgumentParser:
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
    _add_shrink(commands)

    examples: tuple[str, ...] = (
        "int64_mean",
        "bugs/flag.yaml --runs 10 --expect not-reproduced",
        "int64_mean --candidate fix.patch",
    )
    command = _Command(commands, "matrix", "run every cell of a recipe, and print the table", *examples)
    command.recipe()
    command.flag("--resume", "run only the cells that have no current verdict")
    command.flag("--dry-run", "list the cells and the download, and run nothing")
    command.main()
    text = "exit 1 unless every cell that can be run (with --candidate, every candidate) has this verdict"
    command.add("--expect", "VERDICT", text, choices=_VERDICTS)
    command.candidates()
    command.running()

    command = _Command(commands, "recheck", "run what is new, and exit 1 if a verdict changed", "", "int64_mean")
    command.add("recipes", "RECIPE", "default: all that have a record or lie in ./recipes", nargs="*", file=True)
    command.main()
    text = "also exit 1 unless the newest release that can be run (with --candidate, every candidate) has this verdict"
    command.add("--expect", "VERDICT", text, choices=_VERDICTS)
    command.candidates()
    command.running()

    examples = (
        "int64_mean",
        "flag.yaml --from 8.3.0",
        "flag.yaml --commits",
        "flask.yaml --dates 2023-06-01 2023-12-01",
    )
    command = _Command(commands, "bisect", "find both ends of the affected range, and whose fault they are", *examples)
    command.recipe()
    command.add("--from", "VERSION", "a release that reproduces (default: from the record or the matrix)", dest="start")
    text = "for one release, find which dependency broke it between a day that worked and one that did not"
    command.parser.add_argument("--dates", nargs=2, metavar=("GOOD", "BAD"), help=text)
    text = "go on to the commit; REPO is a path or URL (default: the one in the subject's metadata)"
    command.add("--commits", "REPO", text, nargs="?", const=True, default=False, file=True)
    command.add("--good", "REF", "with --commits and --bad: a commit without the bug. No release is needed then")
    command.add("--bad", "REF", "a commit with the bug")
    command.forward()
    command.running()

    summary = "say whether a checkout has the bug: exit 0 if not, 1 if so, and 125 if the runs could not tell"
    command = _Command(commands, "check", summary, "flag.yaml", "flag.yaml ~/src/click@main", "flag.yaml fix.patch")
    command.recipe()
    text = "a checkout, git ref, URL@REF, pull request's URL, wheel or patch (default: .)"
    command.add("source", "SOURCE", text, nargs="?", default=".", file=True)
    command.running(formats=("table", "json"))

    summary = "draw tables, evidence notes and a static site from the records"
    command = _Command(commands, "publish", summary, "", "--format csv > results.csv")
    command.results()
    command.format()

    summary = "write a folder that reproduces one cell with Docker alone"
    command = _Command(commands, "export", summary, "int64_mean 1.16.0", "int64_mean latest --where launcher=python")
    command.cell()
    command.add("--to", "DIR", "a new or empty folder (default: RECIPE-VERSION)", file=True)
    command.flag("--no-wheels", "leave the wheels out; the build then downloads them")
    command.engine()

    examples = ("int64_mean 1.16.0", "click 8.2.1 -- python -c 'import click'")
    command = _Command(
        commands,
        "shell",
        "open a shell in a recipe's cell or a package's release, or run the command after --",
        *examples,
    )
    command.cell()
    command.engine()

    _Command(commands, "doctor", "say what this machine can do, and how to mend what it cannot", "").engine()

    command = _Command(
        commands, "prune", "show and free the cache and the images that the harness stored", "--dry-run", ""
    )
    command.flag("--dry-run", "only show")
    command.flag("--all", "also the images that another REPRO_CACHE uses")

    _Command(commands, "skill", "print the skill with which a coding agent writes probes", "> SKILL.md")
    _Command(commands, "schema", "print the JSON Schema of recipes, for editors", "> recipe.schema.json")
    summary = "print a script for shell completion"
    command = _Command(commands, "completion", summary, "bash > ~/.local/share/bash-completion/completions/repro")
    command.add("shell", None, "the shell", choices=("bash", "zsh", "fish", "tcsh"))
    return parser


def _hint(arguments: argparse.Namespace, word: str) -> str:
    from difflib import get_close_matches

    flags = re.findall(r"--[\w-]+", arguments.parser.format_usage())
    if word.startswith("-") and (close := get_close_matches(word.partition("=")[0], flags, 1)):
        return f". Did you mean {close[0]}?"
    return ". Put -- before the command" if arguments.action in ("shell", "culprit") else ""


def parse(words: list[str]) -> argparse.Namespace:
    parser = build()
    if not words:
        parser.print_help(sys.stderr)
        parser.exit(2)
    cut = words.index("--") if "--" in words and words[0] in ("shell", "culprit") else len(words)
    arguments, unknown = parser.parse_known_args(words[:cut], argparse.Namespace(command=words[cut + 1 :]))
    if unknown:
        arguments.parser.error(f"unrecognized arguments: {' '.join(unknown)}{_hint(arguments, unknown[0])}")
    return arguments
