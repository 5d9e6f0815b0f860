"""Make the readings of a report, the likeliest first. Runs decide between them."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from harness.base.model.report import Post
from harness.recipes.syntax.names import reads, statement_of, undefined_names

from .frames import framed
from .interpretation import MOST_STEPS, Interpretation
from .modules import module_import
from .parsed import ParsedReport
from .shell import words_of
from .steps import Step

_MOST_READINGS = 5
_MOST_INLINE = 30


def _calls(step: Step, later: str) -> Iterator[str]:
    """Yield what runs a test or a `main` that the report only defines."""
    node = statement_of(step.code)
    if not isinstance(node, ast.FunctionDef | ast.ClassDef) or re.search(rf"\b{node.name}\b|\.main\(", later):
        return
    if isinstance(node, ast.ClassDef):
        is_case = any("TestCase" in ast.unparse(base) for base in node.bases)
        for test in node.body:
            if isinstance(test, ast.FunctionDef) and test.name.startswith("test") and len(test.args.args) == 1:
                yield f"{node.name}({test.name!r}).debug()" if is_case else f"{node.name}().{test.name}()"
    elif node.name.startswith(("test", "main", "repro")) and not node.decorator_list:
        parameters = [one.arg for one in node.args.args]
        if parameters in ([], ["self"]):
            yield f"{node.name}({'unittest.TestCase()' * len(parameters)})"


def with_results(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the steps. After each block, call the tests that it defines, and show what its last line assigns."""
    for position, (block, own) in enumerate(
        groups := [(key, list(one)) for key, one in groupby(steps, lambda s: s.block)]
    ):
        yield from own
        later = "\n".join(step.code for _, others in groups[position + 1 :] for step in others)
        for number, step in enumerate(own):
            rest = "\n".join([*(one.code for one in own[number + 1 :]), later])
            yield from (Step(call, "shown", block) for call in _calls(step, rest))
        used = {name for _, others in groups[position + 1 :] for step in others for name in reads(step.code)}
        match statement_of(own[-1].code):
            case ast.Assign(targets=[ast.Name(name)], value=ast.Call() | ast.BinOp()) if (
                not name.isupper() and name not in used
            ):
                yield Step(name, "shown", block)


def _session(parsed: ParsedReport, posts: Sequence[Post]) -> Interpretation:
    """Read some posts as one session.

    Files that other code imports stay files. Code from prose comes after the blocks of its post.
    """
    steps = [step for step in parsed.steps if step.block and step.block.post in posts]
    imports = "\n".join(step.code for step in steps if re.match("import |from ", step.code))

    def is_imported(name: str) -> bool:
        """Say whether the code imports this file. Django's models are the session itself."""
        module = re.escape(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        return bool(re.search(rf"(?m)^(from {module}\b|import (.*, )?{module}\b)", imports)) and "/models." not in name

    files = [file for file in parsed.files if not file.name.endswith(".py") or is_imported(file.name)]
    in_files, kept = {id(file.block) for file in files if file.text is file.block.text}, list[Step]()
    for post in posts:
        own = [step for step in steps if step.block and step.block.post is post and id(step.block) not in in_files]
        own = [step for step in own[:MOST_STEPS] if not {"self", "cls"}.intersection(reads(step.code))]
        typed = {step.code for step in (*kept, *own) if step.kind == "typed"}
        inline = {step.code: step for step in own if step.kind == "inline" and step.code not in typed}
        kept += [*with_results([step for step in own if step.kind == "typed"]), *list(inline.values())[:_MOST_INLINE]]
        if len(kept) >= MOST_STEPS:
            break
    return Interpretation(tuple(kept[:MOST_STEPS]), files={file.name: file.text for file in files})


def _shell(parsed: ParsedReport, tool: str) -> Interpretation:
    """Return the report's commands.

    A script that they name, and that no block is called, is its first block of Python.
    """
    own = [step for step in parsed.commands if step.block and step.block.post in parsed.first_posts]
    typed = [step for step in own if step.kind == "typed"] or [one for one in own if one.code.startswith(f"{tool} ")]
    commands = list({step.code: step for step in typed}.values())[:MOST_STEPS]
    files = {file.name: file.text for file in parsed.files}
    made = " ".join(step.code for step in commands if ">" in step.code)
    scripts = [word for step in commands for word in words_of(step.code) if re.fullmatch(r"[\w-]+\.py", word)]
    named = {id(file.block) for file in parsed.files}
    unnamed = [step.block for step in parsed.steps if step.block and step.block.number and id(step.block) not in named]
    if unnamed and (lacking := [name for name in scripts if name not in files and name not in made]):
        files[lacking[0]] = unnamed[0].text
    return Interpretation(tuple(commands), "shell", files=files)


def with_usual_imports(interpretation: Interpretation) -> Interpretation:
    """Add the imports that a report takes for granted, such as numpy for `np`.

    `from __future__` goes first, since Python takes it nowhere else.
    """
    if interpretation.is_shell:
        return interpretation
    missing = undefined_names([step.code for step in interpretation.steps])
    interpretation = interpretation.adding(filter(None, (module_import(name, missing[name]) for name in missing)))
    future = [step for step in interpretation.steps if step.code.startswith("from __future__ ")]
    steps = (*future, *(step for step in interpretation.steps if step not in future))
    return replace(interpretation, steps=steps, prepares=interpretation.prepares + len(future))


def plain_readings(parsed: ParsedReport, subject: str = "") -> list[Interpretation]:
    """List the readings, the likeliest first: a maintainer's own script; everything in one session; the commands; then
    other comments that are scripts.
    """
    posts, first = parsed.report.posts, parsed.report.posts[0]
    scripts = {id(step.block.post) for step in parsed.steps if step.block and re.match("import |from ", step.code)}
    whole = [post for post in posts[1:] if id(post) in scripts]
    ahead = [post for post in whole if post.by_maintainer][:1] if first.comment is None else [first]
    others = [post for post in whole if post not in ahead][:2]
    alone = [_session(parsed, [post]) for post in (*ahead, *others)]
    together = _session(parsed, sorted(posts, key=lambda post: post.comment is not None))
    return [*alone[: len(ahead)], together, _shell(parsed, subject), *alone[len(ahead) :]]


def readings_of(parsed: ParsedReport, subject: str) -> list[Interpretation]:
    made = [with_usual_imports(one) for one in framed(parsed, subject, plain_readings(parsed, subject)) if one.steps]
    return list({(one.source, tuple(one.files)): one for one in made}.values())[:_MOST_READINGS]
