"""Write a probe as a pytest file. Several forms are proposed, the simplest first, and runs decide between them.

An in-process test has the probe's code in its body. A subprocess test writes the probe to a file and runs that.
Throughout, `expected_output` is what the probe should print, or None if that is not known.
"""

import ast
import re
import textwrap
from collections.abc import Iterator

from harness.base.model.trial import Trial
from harness.judge.symptoms import prints
from harness.recipes import Recipe, Symptom
from harness.recipes.launchers import launch_command, rank_environment
from harness.recipes.symptom import ProperError
from harness.recipes.syntax.names import nodes_of
from harness.recipes.syntax.statements import tree_of
from harness.results.pages.bundle import driver

MIN_STARTUP_SECONDS = 60
"""A test that starts several ranks allows them at least this long."""
# The message of each assertion that the symptom breaks. It tells the bug from any other failure of the test.
_BUG_MESSAGE = "the bug is there"
_DRIVER_FILE = "run_probe.py"
# Code that means something else inside a function.
_NEEDS_MODULE_SCOPE = re.compile(
    r"__main__|__file__|\bargv\b|argparse|import \*|\b(global|globals|eval|exec|class|def)\b"
)
_SUBPROCESS_TEST = """\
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


def _class_name(dotted_name: str | None) -> str:
    return (dotted_name or "").rpartition(".")[2]


def _expected_error(symptom: Symptom) -> ProperError | None:
    return symptom.instead_of if isinstance(symptom.instead_of, ProperError) else None


def _assert(condition: str) -> str:
    return f"assert {condition}, {_BUG_MESSAGE!r}"


def _assert_not(condition: str) -> str:
    return _assert(f"not ({condition})")


def _stdout_has(text: str) -> str:
    """Write an expression that says whether `out` has these lines in a row. A line of "..." stands for any lines."""
    lines = [line.rstrip() for line in text.strip("\n").splitlines()]
    if len(lines) == 1:
        return f"{lines[0]!r} in out.splitlines()"
    pattern = "(?m)^"
    for line in lines:
        if line == "...":
            pattern += r"(?:.*\n)*"
        else:
            pattern += re.escape(line) + r"\s*?\n"
    return f"re.search({pattern!r}, out)"


def _wrong_output_checks(symptom: Symptom, expected_output: str | None) -> list[str]:
    checks = []
    if symptom.output:
        checks.append(_assert(f"{symptom.output.strip()!r} not in out + err"))
    if symptom.prints:
        # Lines that the correct output has too are no sign of the bug.
        is_also_expected = expected_output and f"\n{symptom.prints.strip()}\n" in f"\n{expected_output}\n"
        if not is_also_expected:
            checks.append(_assert_not(_stdout_has(symptom.prints)))
    return checks


def _expected_output_checks(symptom: Symptom, expected_output: str | None) -> list[str]:
    if expected_output and expected_output.strip() and prints.names_a_value(symptom):
        return [_assert(_stdout_has(expected_output))]
    return []


def _with_import_of_re(test: str) -> str:
    if "re.search(" in test and not re.search(r"(?m)^import re$", test):
        return "import re\n" + test
    return test


def _test_name(recipe: Recipe) -> str:
    return re.sub(r"\W", "_", recipe.name)


# In-process tests.


def _lines_inside_strings(code: str) -> set[int]:
    """Return the numbers of the lines that continue a multi-line string."""
    numbers: set[int] = set()
    for node in nodes_of(code):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            numbers.update(range(node.lineno + 1, (node.end_lineno or 0) + 1))
    return numbers


def _indented(code: str) -> str:
    """Indent code by one level. Lines inside a string stay as they are, and blank lines at both ends are removed."""
    inside_strings = _lines_inside_strings(code)
    lines = []
    for number, line in enumerate(code.split("\n"), 1):
        if number in inside_strings or not line.strip():
            lines.append(line)
        else:
            lines.append("    " + line)
    return "\n".join(lines).strip("\n")


def _expected_error_checks(symptom: Symptom, expected_error: ProperError) -> list[str]:
    """Return the checks on `caught`, for a bug in which one error is raised instead of another."""
    wrong_class = _class_name(symptom.raises)
    expected_class = _class_name(expected_error.raises)
    checks = []
    if wrong_class and wrong_class != expected_class:
        checks.append(_assert_not(f"caught.typename == {wrong_class!r}"))
    checks.append(f"assert caught.typename == {expected_class!r}")
    if expected_error.message:
        checks.append(_assert(f"{expected_error.message!r} in str(caught.value)"))
    return checks


def _warning_check(symptom: Symptom) -> str:
    category = _class_name(symptom.warns)
    message = symptom.message or ""
    matches = f"warning.category.__name__ == {category!r} and {message!r} in str(warning.message)"
    return _assert(f"not [warning for warning in recwarn if {matches}]")


def _in_process_test(recipe: Recipe, *, header: str, body: str, expected_output: str | None) -> str:
    """Write a test function with this body, below the module-level code in `header`.

    If the symptom is an exception, no check is needed: the body raises it.
    """
    symptom = recipe.spec.symptom[0]
    expected_error = _expected_error(symptom)
    output_checks = [
        *_wrong_output_checks(symptom, expected_output),
        *_expected_output_checks(symptom, expected_output),
    ]
    fixture = ""
    checks = []
    if expected_error:
        header = "import pytest\n" + header
        body = f"with pytest.raises(Exception) as caught:\n{_indented(body)}"
        checks = _expected_error_checks(symptom, expected_error)
    elif output_checks:
        fixture = "capfd"
        checks = ["out, err = capfd.readouterr()", *output_checks]
    elif symptom.warns:
        fixture = "recwarn"
        checks = [_warning_check(symptom)]
    function_body = _indented("\n".join([body.rstrip(), *checks]))
    function = f"def test_{_test_name(recipe)}({fixture}):\n{function_body}\n"
    return _with_import_of_re(f"{header.strip()}\n\n\n{function}".lstrip())


def _with_last_value_printed(session: str, module: ast.Module) -> str:
    """Make a session print the value of its last statement, as a prompt would."""
    last = module.body[-1]
    code = ast.get_source_segment(session, last) or ""
    if not isinstance(last, ast.Expr) or code.startswith("print("):
        return session
    earlier_lines = session.splitlines(keepends=True)[: last.lineno - 1]
    return "".join(earlier_lines) + f"print(repr({code}))\n"


def _split_after_imports(script: str, module: ast.Module) -> tuple[str, str]:
    """Return the imports at the top of a script, and the rest. A script of only imports is all rest."""
    others = [statement for statement in module.body if not isinstance(statement, ast.Import | ast.ImportFrom)]
    import_lines = others[0].lineno - 1 if others else 0
    lines = script.splitlines(keepends=True)
    return "".join(lines[:import_lines]), "".join(lines[import_lines:])


def _can_run_in_process(recipe: Recipe, trial: Trial) -> bool:
    symptom = recipe.spec.symptom[0]
    needs_a_command_line = trial.launcher != "python" or trial.env or trial.args
    has_other_files = len(recipe.files) != 1
    would_stop_pytest = symptom.hangs or symptom.signal or symptom.exit is not None
    goes_on_after_errors = recipe.spec.may_fail or any(part.statement for part in recipe.spec.symptoms_and_expected)
    return not any([needs_a_command_line, has_other_files, would_stop_pytest, goes_on_after_errors])


def _in_process_form(recipe: Recipe, trial: Trial, expected_output: str | None) -> str | None:
    probe = trial.probe
    code = recipe.files[probe.file].decode(errors="replace")
    module = tree_of(code)
    if not module or not _can_run_in_process(recipe, trial):
        return None
    if probe.kind == "test":
        return code
    if probe.kind == "function":
        return _in_process_test(recipe, header=code, body=f"{probe.name}()", expected_output=expected_output)
    if _NEEDS_MODULE_SCOPE.search(code):
        return None
    if trial.session:
        code = _with_last_value_printed(code, module)
    imports, rest = _split_after_imports(code, module)
    return _in_process_test(recipe, header=imports, body=rest, expected_output=expected_output)


# Subprocess tests.


def _symptom_checks(symptom: Symptom, expected_output: str | None) -> Iterator[str]:
    """Yield the checks that a finished process does not show a symptom."""
    expected_error = _expected_error(symptom)
    wrong_class = _class_name(symptom.raises or symptom.warns)
    is_also_expected = expected_error and _class_name(expected_error.raises) == wrong_class
    if wrong_class and not is_also_expected:
        texts = [text for text in (wrong_class, symptom.message) if text]
        yield _assert_not(" and ".join(f"{text!r} in out + err" for text in texts))
    if symptom.signal:
        yield _assert_not(f"done.returncode < 0 or {symptom.signal!r} in err")
    if symptom.out_of:
        yield _assert_not("done.returncode == -9 or 'MemoryError' in err")
    if symptom.exit is not None:
        yield _assert(f"done.returncode != {symptom.exit}")
    # Another statement may correctly print what is wrong for this one.
    if not (symptom.statement and symptom.prints and expected_output):
        yield from _wrong_output_checks(symptom, expected_output)
    if expected_error:
        for text in (_class_name(expected_error.raises), expected_error.message):
            if text:
                yield _assert(f"{text!r} in out + err")


def _allows_errors(recipe: Recipe) -> bool:
    spec = recipe.spec
    if spec.may_fail or any(expected.raises for expected in spec.expected):
        return True
    return any(map(_expected_error, spec.symptom))


def _process_checks(recipe: Recipe, expected_output: str | None) -> Iterator[str]:
    """Yield all the checks of a subprocess test.

    The checks for the symptoms come first, so that the bug is not reported as some other failure.
    """
    spec = recipe.spec
    main_symptom, *other_symptoms = spec.symptom
    expected_by_symptom = {main_symptom: expected_output}
    for symptom in other_symptoms:
        if symptom.statement:
            expected_by_symptom[symptom] = symptom.instead_of if isinstance(symptom.instead_of, str) else None

    for symptom, output in expected_by_symptom.items():
        yield from _symptom_checks(symptom, output)
    if not _expected_error(main_symptom) and main_symptom.exit not in spec.exits:
        yield f"assert done.returncode in {list(spec.exits)}, err"
    for symptom, output in expected_by_symptom.items():
        yield from _expected_output_checks(symptom, output)
    for expected in spec.expected:
        if expected.prints:
            yield _assert(_stdout_has(expected.prints))
        elif expected.raises:
            yield _assert(f"{_class_name(expected.raises)!r} in err")
    # The driver of a session goes on after an error, and ends with status 0.
    if any(part.statement for part in spec.symptoms_and_expected) and not _allows_errors(recipe):
        yield _assert("'Traceback' not in err")


def _string_literal(text: str) -> str:
    """Write a text as a triple-quoted string, which is easier to read, unless it would need escapes."""
    if re.search(r'\\|"""|"$', text):
        return repr(text)
    return f'"""\\\n{text}"""'


def _subprocess_form(recipe: Recipe, trial: Trial, expected_output: str | None) -> str:
    """Write a test that starts a process. That works with a launcher, and with a bug that would stop pytest itself."""
    files = {name: content.decode(errors="replace") for name, content in recipe.files.items()}
    script = trial.probe.file
    driver_code = driver(trial, hangs=False)
    if driver_code:
        script = _DRIVER_FILE
        files[script] = driver_code

    command = [repr(word) for word in launch_command(trial)] or ["sys.executable"]
    command += [repr(word) for word in (script, *trial.args)]
    env = {name: value for name, value in rank_environment(trial, "cpu").items() if value is not None}
    timeout = trial.timeout
    if trial.ranks > 1:
        timeout = max(timeout, MIN_STARTUP_SECONDS)
    test = _SUBPROCESS_TEST.format(
        name=_test_name(recipe),
        files="".join(f"    {name!r}: {_string_literal(text)},\n" for name, text in files.items()),
        command=f"[{', '.join(command)}]",
        env=f"{{**os.environ, **{env!r}}}" if env else "os.environ",
        timeout=timeout,
        checks=textwrap.indent("\n".join(_process_checks(recipe, expected_output)), "    "),
    )
    return _with_import_of_re(test)


def regression_test_forms(recipe: Recipe, trial: Trial, expected_output: str | None) -> Iterator[str]:
    """Yield the probe as an in-process test, if that is possible, and then as a subprocess test."""
    in_process = _in_process_form(recipe, trial, expected_output)
    if in_process is not None:
        yield in_process
    yield _subprocess_form(recipe, trial, expected_output)


def symptoms_of_failing_test(symptom: Symptom) -> tuple[Symptom, ...]:
    """Return the ways in which a regression test fails when it meets this symptom, and in no other case."""
    failures = [Symptom(raises="AssertionError", message=_BUG_MESSAGE)]
    if symptom.hangs:
        failures.append(Symptom(raises="TimeoutExpired"))
    if _expected_error(symptom):
        failures.append(Symptom(raises="Failed", message="DID NOT RAISE"))
    if symptom.raises:
        failures.append(symptom.model_copy(update={"instead_of": None, "statement": None}))
    return tuple(failures)
