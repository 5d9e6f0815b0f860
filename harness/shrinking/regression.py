"""A probe as a pytest file. Several forms are offered, the plainest first, and runs decide between them. Pure."""

import ast
import re
import textwrap
from collections.abc import Iterator

from ..judge.symptoms import prints
from ..launchers import launch_command, rank_environment
from ..model.trial import Trial
from ..pages.bundle import driver
from ..reading.statements import tree_of
from ..recipe import Recipe, Symptom
from ..recipe.symptom import ProperError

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


def _checks(symptom: Symptom, right: str | None) -> list[str]:
    """What must hold of `out` and `err`. An exception needs no check."""
    if symptom.output:
        return [f"assert {symptom.output.strip()!r} not in out + err"]
    if not prints.names_a_value(symptom):
        return []
    lines, negation = (right, "") if right and right.strip() else (str(symptom.prints), "not ")
    wanted = [line.rstrip() for line in lines.strip("\n").splitlines() if line != "..."]
    if len(wanted) == 1:
        return [f"assert {wanted[0]!r} {negation}in out.splitlines()"]
    return [f"assert {negation}set({wanted!r}) <= set(map(str.rstrip, out.splitlines()))"]


def _indented(text: str) -> str:
    """Lines inside a string stay as they are."""
    strings = (node for node in ast.walk(tree_of(text) or ast.Pass()) if isinstance(node, ast.Constant | ast.JoinedStr))
    inside = {line for node in strings for line in range(node.lineno + 1, (node.end_lineno or 0) + 1)}
    lines = enumerate(text.strip("\n").split("\n"), 1 + len(text) - len(text.lstrip("\n")))
    return "\n".join(line if number in inside or not line.strip() else "    " + line for number, line in lines)


def _in_place(name: str, head: str, body: str, symptom: Symptom, right: str | None) -> str:
    checks, fixtures = _checks(symptom, right), []
    if isinstance(proper := symptom.instead_of, ProperError):
        head, checks = "import pytest\n" + head, [f"assert caught.typename == {proper.raises.rpartition('.')[2]!r}"]
        body = f"with pytest.raises(Exception) as caught:\n{_indented(body)}"
    elif checks:
        checks, fixtures = ["out, err = capfd.readouterr()", *checks], ["capfd"]
    elif symptom.warns:
        kind, message = symptom.warns.rpartition(".")[2], symptom.message or ""
        found = f"one.category.__name__ == {kind!r} and {message!r} in str(one.message)"
        checks, fixtures = [f"assert not [one for one in recwarn if {found}]"], ["recwarn"]
    test = f"def test_{name}({', '.join(fixtures)}):\n{_indented(chr(10).join([body.rstrip(), *checks]))}\n"
    return f"{head.strip()}\n\n\n{test}".lstrip()


def _showing_last(text: str, module: ast.Module) -> str:
    """A session shows the value of its last statement, and a test must print it."""
    last = module.body[-1]
    code = ast.get_source_segment(text, last) or ""
    if not isinstance(last, ast.Expr) or code.startswith("print("):
        return text
    return "".join(text.splitlines(keepends=True)[: last.lineno - 1]) + f"print(repr({code}))\n"


def _apart(name: str, recipe: Recipe, trial: Trial, right: str | None) -> str:
    """For what would take pytest down with it, and for launchers."""
    symptom, own = recipe.spec.symptom[0], driver(trial, False)
    files = {file: content.decode(errors="replace") for file, content in recipe.files.items()}
    files |= {"run_probe.py": own} if own else {}
    words = [*map(repr, launch_command(trial))] or ["sys.executable"]
    env = {key: text for key, text in rank_environment(trial, "cpu").items() if text is not None}
    checks = [f"assert done.returncode in {list(recipe.spec.exits)}, err", *_checks(symptom, right)]
    checks += [f"assert {key.rpartition('.')[2]!r} not in err" for key in filter(None, [symptom.warns, symptom.raises])]

    def quoted(text: str) -> str:
        return f'"""\\\n{text}"""' if not re.search(r'\\|"""|"$', text) else repr(text)

    return _IN_A_PROCESS.format(
        name=name,
        files="".join(f"    {file!r}: {quoted(text)},\n" for file, text in files.items()),
        command=f"[{', '.join([*words, *map(repr, ['run_probe.py' if own else trial.probe.file, *trial.args])])}]",
        env=f"{{**os.environ, **{env!r}}}" if env else "os.environ",
        timeout=max(trial.timeout, 60 * (trial.ranks > 1)),
        checks=textwrap.indent("\n".join(checks), "    "),
    )


def tests_for(recipe: Recipe, trial: Trial, right: str | None) -> Iterator[str]:
    """`right` is what the probe should print, if that is known."""
    probe, symptom = trial.probe, recipe.spec.symptom[0]
    text, name = recipe.files[probe.file].decode(errors="replace"), re.sub(r"\W", "_", recipe.name)
    module = tree_of(text)
    is_plain = trial.launcher == "python" and len(recipe.files) == 1 and not (trial.env or trial.args)
    if probe.kind == "test":
        yield text
        return
    if module and is_plain and not (symptom.hangs or symptom.signal or recipe.spec.may_fail):
        if probe.kind == "function":
            yield _in_place(name, text, f"{probe.name}()", symptom, right)
        else:
            lines = (_showing_last(text, module) if trial.session else text).splitlines(keepends=True)
            rest = [node for node in module.body if not isinstance(node, ast.Import | ast.ImportFrom)]
            first = min(part.lineno for part in (rest[0], *getattr(rest[0], "decorator_list", ()))) - 1 if rest else 0
            if "__main__" not in text:
                yield _in_place(name, "".join(lines[:first]), "".join(lines[first:]), symptom, right)
    yield _apart(name, recipe, trial, right)
