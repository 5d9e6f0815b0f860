"""A probe as a pytest file. Several forms are offered, the plainest first, and runs decide between them. Pure."""

import ast
import re
import textwrap
from collections.abc import Iterator

from harness.base.model.trial import Trial
from harness.judge.symptoms import prints
from harness.recipes import Recipe, Symptom
from harness.recipes.launchers import launch_command, rank_environment
from harness.recipes.symptom import ProperError
from harness.recipes.syntax.statements import tree_of
from harness.results.pages.bundle import driver

BUG = "the bug is there"
"""The message of each assertion that the symptom breaks."""
# Inside a function these mean something else.
_NEEDS_A_MODULE = re.compile(r"__main__|__file__|\bargv\b|argparse|import \*|\b(global|globals|eval|exec|class|def)\b")
_IN_A_PROCESS = """\
import os
import subprocess
import sys

FILES = {{
{files}}}


def test_{name}(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run(
        {command},
        cwd=tmp_path,
        env={env},
        capture_output=True,
        text=True,
        timeout={timeout:g},
    )
    out, err = done.stdout, done.stderr
{checks}
"""


def _last(name: str | None) -> str:
    return (name or "").rpartition(".")[2]


def _shows(text: str) -> str:
    """Write an expression that says whether `out` has those lines, in their order."""
    wanted = [line.rstrip() for line in text.strip("\n").splitlines()]
    if len(wanted) == 1:
        return f"{wanted[0]!r} in out.splitlines()"
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\s*?\n" for line in wanted)
    return f"re.search({'(?m)^' + pattern!r}, out)"


def _not(shows: str) -> str:
    return f"assert not ({shows}), {BUG!r}"


def _wrong_output(symptom: Symptom, right: str | None) -> list[str]:
    """Write the checks against the wrong output. Lines that are also part of the right output say nothing."""
    checks = [f"assert {symptom.output.strip()!r} not in out + err, {BUG!r}"] if symptom.output else []
    is_part = f"\n{(symptom.prints or '').strip()}\n" in f"\n{right}\n"
    return checks + ([_not(_shows(symptom.prints))] if symptom.prints and not (right and is_part) else [])


def _right_output(symptom: Symptom, right: str | None) -> list[str]:
    is_known = right and right.strip() and prints.names_a_value(symptom)
    return [f"assert {_shows(str(right))}, {BUG!r}"] if is_known else []


def _with_re(test: str) -> str:
    return "import re\n" * ("re.search(" in test and not re.search(r"(?m)^import re$", test)) + test


def _indented(text: str) -> str:
    """Indent code. Lines inside a string stay as they are."""
    strings = (node for node in ast.walk(tree_of(text) or ast.Pass()) if isinstance(node, ast.Constant | ast.JoinedStr))
    inside = {line for node in strings for line in range(node.lineno + 1, (node.end_lineno or 0) + 1)}
    lines = enumerate(text.strip("\n").split("\n"), 1 + len(text) - len(text.lstrip("\n")))
    return "\n".join(line if number in inside or not line.strip() else "    " + line for number, line in lines)


def _in_place(name: str, head: str, body: str, symptom: Symptom, right: str | None) -> str:
    checks, fixtures = [*_wrong_output(symptom, right), *_right_output(symptom, right)], []
    if isinstance(proper := symptom.instead_of, ProperError):
        head, checks = "import pytest\n" + head, [_not(f"caught.typename == {_last(symptom.raises)!r}")]
        checks = checks * (_last(symptom.raises) not in ("", _last(proper.raises)))
        checks += [f"assert caught.typename == {_last(proper.raises)!r}"]
        checks += [f"assert {proper.message!r} in str(caught.value), {BUG!r}"] if proper.message else []
        body = f"with pytest.raises(Exception) as caught:\n{_indented(body)}"
    elif checks:
        checks, fixtures = ["out, err = capfd.readouterr()", *checks], ["capfd"]
    elif symptom.warns:
        kind, message = _last(symptom.warns), symptom.message or ""
        found = f"one.category.__name__ == {kind!r} and {message!r} in str(one.message)"
        checks, fixtures = [f"assert not [one for one in recwarn if {found}], {BUG!r}"], ["recwarn"]
    test = f"def test_{name}({', '.join(fixtures)}):\n{_indented(chr(10).join([body.rstrip(), *checks]))}\n"
    return _with_re(f"{head.strip()}\n\n\n{test}".lstrip())


def _showing_last(text: str, module: ast.Module) -> str:
    """Make a session print its last value.

    A session shows the value of its last statement, and a test must print it.
    """
    last = module.body[-1]
    code = ast.get_source_segment(text, last) or ""
    if not isinstance(last, ast.Expr) or code.startswith("print("):
        return text
    return "".join(text.splitlines(keepends=True)[: last.lineno - 1]) + f"print(repr({code}))\n"


def _symptom_checks(symptom: Symptom, right: str | None) -> Iterator[str]:
    proper = symptom.instead_of if isinstance(symptom.instead_of, ProperError) else None
    if (name := _last(symptom.raises or symptom.warns)) and not (proper and _last(proper.raises) == name):
        yield _not(" and ".join(f"{text!r} in out + err" for text in filter(None, [name, symptom.message])))
    if symptom.signal:
        yield _not(f"done.returncode < 0 or {symptom.signal!r} in err")
    if symptom.out_of:
        yield _not("done.returncode == -9 or 'MemoryError' in err")
    if symptom.exit is not None:
        yield f"assert done.returncode != {symptom.exit}, {BUG!r}"
    # Another statement may rightly print what is wrong for this one.
    if not (symptom.statement and symptom.prints and right):
        yield from _wrong_output(symptom, right)
    if proper:
        yield from (f"assert {text!r} in out + err, {BUG!r}" for text in (_last(proper.raises), proper.message) if text)


def _process_checks(recipe: Recipe, right: str | None) -> Iterator[str]:
    """Yield the checks of a test that starts a process.

    The symptoms' own checks come first, so that any other failure is told from them.
    """
    spec = recipe.spec
    first, *others = spec.symptom
    rights = {first: right}
    for symptom in (symptom for symptom in others if symptom.statement):
        rights[symptom] = symptom.instead_of if isinstance(symptom.instead_of, str) else None
    for symptom, text in rights.items():
        yield from _symptom_checks(symptom, text)
    if not isinstance(first.instead_of, ProperError) and first.exit not in spec.exits:
        yield f"assert done.returncode in {list(spec.exits)}, err"
    for symptom, text in rights.items():
        yield from _right_output(symptom, text)
    for expected in spec.expected:
        if expected.prints or expected.raises:
            holds = _shows(expected.prints) if expected.prints else f"{_last(expected.raises)!r} in err"
            yield f"assert {holds}, {BUG!r}"
    # The driver of a session goes on after an error, and ends with status 0.
    is_error_right = any(isinstance(symptom.instead_of, ProperError) for symptom in spec.symptom)
    allows_errors = is_error_right or spec.may_fail or any(expected.raises for expected in spec.expected)
    if any(part.statement for part in spec.judged) and not allows_errors:
        yield f"assert 'Traceback' not in err, {BUG!r}"


def _apart(name: str, recipe: Recipe, trial: Trial, right: str | None) -> str:
    """Write a test that starts a process, for what would take pytest down with it, and for launchers."""
    own = driver(trial, hangs=False)
    files = {file: content.decode(errors="replace") for file, content in recipe.files.items()}
    files |= {"run_probe.py": own} if own else {}
    words = [*map(repr, launch_command(trial))] or ["sys.executable"]
    env = {key: text for key, text in rank_environment(trial, "cpu").items() if text is not None}

    def quoted(text: str) -> str:
        return f'"""\\\n{text}"""' if not re.search(r'\\|"""|"$', text) else repr(text)

    test = _IN_A_PROCESS.format(
        name=name,
        files="".join(f"    {file!r}: {quoted(text)},\n" for file, text in files.items()),
        command=f"[{', '.join([*words, *map(repr, ['run_probe.py' if own else trial.probe.file, *trial.args])])}]",
        env=f"{{**os.environ, **{env!r}}}" if env else "os.environ",
        timeout=max(trial.timeout, 60 * (trial.ranks > 1)),
        checks=textwrap.indent("\n".join(_process_checks(recipe, right)), "    "),
    )
    return _with_re(test)


def tests_for(recipe: Recipe, trial: Trial, right: str | None) -> Iterator[str]:
    """Yield the probe as a test in several forms, the plainest first.

    `right` is what the probe should print, if that is known.
    """
    probe, symptom = trial.probe, recipe.spec.symptom[0]
    text, name = recipe.files[probe.file].decode(errors="replace"), re.sub(r"\W", "_", recipe.name)
    module = tree_of(text)
    is_plain = trial.launcher == "python" and len(recipe.files) == 1 and not (trial.env or trial.args)
    is_plain = is_plain and not any(part.statement for part in recipe.spec.judged)
    if (
        module
        and is_plain
        and not (symptom.hangs or symptom.signal or symptom.exit is not None or recipe.spec.may_fail)
    ):
        if probe.kind == "test":
            yield text
        elif probe.kind == "function":
            yield _in_place(name, text, f"{probe.name}()", symptom, right)
        elif not _NEEDS_A_MODULE.search(text):
            lines = (_showing_last(text, module) if trial.session else text).splitlines(keepends=True)
            rest = [node for node in module.body if not isinstance(node, ast.Import | ast.ImportFrom)]
            first = rest[0].lineno - 1 if rest else 0
            yield _in_place(name, "".join(lines[:first]), "".join(lines[first:]), symptom, right)
    yield _apart(name, recipe, trial, right)


def failures_for(symptom: Symptom) -> tuple[Symptom, ...]:
    """Say how a test fails when it meets that symptom, and in no other case."""
    own = (
        Symptom(raises="AssertionError", message=BUG),
        *([Symptom(raises="TimeoutExpired")] if symptom.hangs else []),
        *([Symptom(raises="Failed", message="DID NOT RAISE")] if isinstance(symptom.instead_of, ProperError) else []),
    )
    return (*own, symptom.model_copy(update={"instead_of": None, "statement": None})) if symptom.raises else own
