"""Build the interpretations of a report, the likeliest first. Runs decide between them."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from harness.base.model.report import Post
from harness.recipes.syntax.names import names_read_by, statement_of, undefined_names

from .frames import apply_frames
from .interpretation import MAX_STEPS, Interpretation
from .modules import module_import
from .parsed import ParsedReport, ReportFile
from .shell import split_command
from .steps import Step, without_repeats

_MAX_INTERPRETATIONS = 5
_MAX_INLINE_STEPS = 30
_MAX_OTHER_SCRIPTS = 2


def _is_top_level_import(step: Step) -> bool:
    return step.code.startswith(("import ", "from "))


def _test_method_calls(definition: ast.ClassDef) -> Iterator[str]:
    is_unittest = any("TestCase" in ast.unparse(base) for base in definition.bases)
    for member in definition.body:
        if not isinstance(member, ast.FunctionDef) or not member.name.startswith("test"):
            continue
        needs_fixtures = len(member.args.args) != 1
        if needs_fixtures:
            continue
        if is_unittest:
            yield f"{definition.name}({member.name!r}).debug()"
        else:
            yield f"{definition.name}().{member.name}()"


def _function_calls(definition: ast.FunctionDef) -> Iterator[str]:
    if not definition.name.startswith(("test", "main", "repro")) or definition.decorator_list:
        return
    parameters = [parameter.arg for parameter in definition.args.args]
    if not parameters:
        yield f"{definition.name}()"
    elif parameters == ["self"]:
        # A test method that was pasted without its class.
        yield f"{definition.name}(unittest.TestCase())"


def _missing_calls(step: Step, later_steps: Iterable[Step]) -> Iterator[str]:
    """Yield the calls that run a test or a `main` which a step defines, and which no later step uses."""
    definition = statement_of(step.code)
    if not isinstance(definition, ast.FunctionDef | ast.ClassDef):
        return
    later_code = "\n".join(later.code for later in later_steps)
    if re.search(rf"\b{definition.name}\b|\.main\(", later_code):
        return
    if isinstance(definition, ast.ClassDef):
        yield from _test_method_calls(definition)
    else:
        yield from _function_calls(definition)


def _unused_result(step: Step, later_steps: Iterable[Step]) -> str | None:
    """Return the variable that a step computes, unless it is a constant or a later step reads it."""
    match statement_of(step.code):
        case ast.Assign(targets=[ast.Name(name)], value=ast.Call() | ast.BinOp()):
            if not name.isupper() and not any(name in names_read_by(later.code) for later in later_steps):
                return name
    return None


def with_result_steps(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the steps. After each block, add steps that call its tests and show what its last line assigns."""
    end = 0
    for block, group in groupby(steps, key=lambda step: step.block):
        block_steps = list(group)
        start = end
        end += len(block_steps)
        yield from block_steps
        for position in range(start, end):
            for call in _missing_calls(steps[position], steps[position + 1 :]):
                yield Step(call, "shown", block)
        variable = _unused_result(block_steps[-1], steps[end:])
        if variable:
            yield Step(variable, "shown", block)


def _stays_a_file(file: ReportFile, import_lines: str) -> bool:
    """Say whether a file is written to disk. A Python file that nothing imports is run as part of the session."""
    if not file.name.endswith(".py"):
        return True
    # Django's models are always part of the session.
    if "/models." in file.name:
        return False
    module = re.escape(file.name.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
    return bool(re.search(rf"(?m)^(from {module}\b|import (.*, )?{module}\b)", import_lines))


def _program_of_post(post_steps: Sequence[Step], earlier_steps: Sequence[Step]) -> list[Step]:
    """Return the steps to run for one post: its code, and then the new expressions that its prose mentions."""
    # A statement that uses `self` or `cls` was quoted from inside a method, and cannot run alone.
    runnable = [step for step in post_steps[:MAX_STEPS] if {"self", "cls"}.isdisjoint(names_read_by(step.code))]
    typed = [step for step in runnable if step.kind == "typed"]
    typed_codes = {step.code for step in (*earlier_steps, *typed) if step.kind == "typed"}
    inline = without_repeats(step for step in runnable if step.kind == "inline" and step.code not in typed_codes)
    return [*with_result_steps(typed), *inline[:_MAX_INLINE_STEPS]]


def _python_session(parsed: ParsedReport, posts: Sequence[Post]) -> Interpretation:
    """Interpret the Python of some posts as one session."""
    steps = [step for step in parsed.steps if step.block and step.block.post in posts]
    import_lines = "\n".join(step.code for step in steps if _is_top_level_import(step))
    files = [file for file in parsed.files if _stays_a_file(file, import_lines)]
    file_block_ids = {id(file.block) for file in files if file.text is file.block.text}
    steps = [step for step in steps if id(step.block) not in file_block_ids]

    program: list[Step] = []
    for post in posts:
        post_steps = [step for step in steps if step.block and step.block.post is post]
        program += _program_of_post(post_steps, earlier_steps=program)
        if len(program) >= MAX_STEPS:
            break
    return Interpretation(tuple(program[:MAX_STEPS]), files={file.name: file.text for file in files})


def _scripts_run_by(commands: Sequence[Step]) -> list[str]:
    """Return the Python files that commands name, apart from those that the commands may write themselves."""
    redirections = " ".join(command.code for command in commands if ">" in command.code)
    words = [word for command in commands for word in split_command(command.code)]
    return [word for word in words if re.fullmatch(r"[\w-]+\.py", word) and word not in redirections]


def _shell_session(parsed: ParsedReport, tool: str) -> Interpretation:
    """Interpret the commands of the main posts as a shell script.

    If they run a script that the report does not name, it is taken to be the first unnamed block of Python.
    """
    main_commands = [command for command in parsed.commands if parsed.is_in_main_post(command.block)]
    commands = [command for command in main_commands if command.kind == "typed"]
    if not commands:
        commands = [command for command in main_commands if command.code.startswith(f"{tool} ")]
    commands = without_repeats(commands)[:MAX_STEPS]

    files = {file.name: file.text for file in parsed.files}
    missing_scripts = [name for name in _scripts_run_by(commands) if name not in files]
    python_block_ids = {id(step.block) for step in parsed.steps}
    python_blocks = [block for block in parsed.unnamed_blocks if id(block) in python_block_ids]
    if missing_scripts and python_blocks:
        files[missing_scripts[0]] = python_blocks[0].text
    return Interpretation(tuple(commands), "shell", files=files)


def with_usual_imports(interpretation: Interpretation) -> Interpretation:
    """Add the imports that a report takes for granted, such as numpy for `np`.

    `from __future__` is moved to the top, since Python accepts it nowhere else.
    """
    if interpretation.is_shell:
        return interpretation
    undefined = undefined_names([step.code for step in interpretation.steps])
    imports = [module_import(name, attributes) for name, attributes in undefined.items()]
    steps = interpretation.with_statements(line for line in imports if line).steps
    future_imports = [step for step in steps if step.code.startswith("from __future__ ")]
    other_steps = [step for step in steps if step not in future_imports]
    setup_count = interpretation.setup_step_count + len(future_imports)
    return replace(interpretation, steps=(*future_imports, *other_steps), setup_step_count=setup_count)


def unframed_interpretations(parsed: ParsedReport, subject: str = "") -> list[Interpretation]:
    """Return the interpretations before any frame is applied, the likeliest first. Some may have no steps.

    1. The comment that the user's URL points at, or else the first script that a maintainer posted.
    2. All the Python of the thread, as one session.
    3. The shell commands.
    4. The scripts in other comments. A comment counts as a script if it imports something.
    """
    first_post, *later_posts = parsed.report.posts
    importing_post_ids = {id(step.block.post) for step in parsed.steps if step.block and _is_top_level_import(step)}
    scripts = [post for post in later_posts if id(post) in importing_post_ids]
    maintainers_scripts = [post for post in scripts if post.by_maintainer]
    preferred = maintainers_scripts[:1] if first_post.comment is None else [first_post]
    other_scripts = [post for post in scripts if post not in preferred][:_MAX_OTHER_SCRIPTS]
    issue_then_comments = sorted(parsed.report.posts, key=lambda post: post.comment is not None)
    return [
        *(_python_session(parsed, [post]) for post in preferred),
        _python_session(parsed, issue_then_comments),
        _shell_session(parsed, subject),
        *(_python_session(parsed, [post]) for post in other_scripts),
    ]


def interpretations_of(parsed: ParsedReport, subject: str) -> list[Interpretation]:
    """Return the distinct interpretations to run, the likeliest first, with their frames and usual imports."""
    distinct: dict[tuple[str, tuple[str, ...]], Interpretation] = {}
    for framed in apply_frames(parsed, subject, unframed_interpretations(parsed, subject)):
        if framed.steps:
            interpretation = with_usual_imports(framed)
            distinct[interpretation.source, tuple(interpretation.files)] = interpretation
    return list(distinct.values())[:_MAX_INTERPRETATIONS]
