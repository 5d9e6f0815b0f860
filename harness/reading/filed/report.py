"""Put a report's blocks together into the scripts that it may mean."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...recipe import probe_check
from ...text import count, listed
from ..modules import distributions, import_for, imported_by, undefined_names
from ..script import Script
from . import prose
from .blocks import Block, Page, parses, read_page, without_magics
from .fetch import Filed
from .obstacles import CannotRun, check_code, check_page, uses_undefined
from .seen import Reported, errors_in, warnings_in
from .sessions import as_code, showing_last, statements, with_expected_errors, with_results, without_version_lines
from .shell import Command, commands, portable, python_within
from .tone import introduces_right, with_pairs_told_apart
from .versions import listed_versions

_MOST_READINGS = 4
_VERSION_LINE = re.compile(
    r"(?im)^(.{0,40}\b\d+\.\d+\.\d+\S*( \(.*)?|.*version.{0,20}\d\.\d+\S*|\[(GCC|Clang|MSC).*)$\n?"
)


@dataclass(frozen=True)
class Reading:
    """One way to take the report."""

    script: Script
    reported: Reported
    is_part: bool = False
    """Whether it leaves out blocks that may hold the bug."""


@dataclass(frozen=True)
class Report:
    filed: Filed
    page: Page
    readings: tuple[Reading, ...]
    """The likeliest first."""

    @property
    def text(self) -> str:
        return "\n".join([self.page.prose, *(block.text for block in self.page.blocks)])


@dataclass(frozen=True)
class _Part:
    """A block as code, with what the reporter saw it print."""

    code: str
    typed: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    right: str | None = None


def _session_part(block: Block, others: Sequence[Block]) -> _Part:
    typed = statements(block.text)
    failed = next((place for place, one in enumerate(typed) if errors_in(one.shown)), None)
    if failed is not None:
        return _Part("\n".join(as_code(one) for one in typed[: failed + 1]))
    twins = (statements(other.text) for other in others if other.kind == "session" and introduces_right(other))
    twin = next((one for one in twins if [step.code for step in one] == [step.code for step in typed]), None)
    if not twin and (marked := [one for one in typed if one.is_called_wrong and one.shown]):
        code = [as_code(one) if one in marked else one.code for one in typed[: typed.index(marked[-1]) + 1]]
        return _Part("\n".join(code), tuple(_without_warnings(one.shown) for one in marked))
    if typed and not twin and not any(one.shown for one in typed):
        return _Part(showing_last("\n".join(one.code for one in typed)))
    if not twin:
        return _Part(
            "\n".join(map(as_code, typed)),
            tuple(_without_warnings(one.shown) for one in typed if _without_warnings(one.shown)),
        )
    # Only what differs between the two sessions is printed.
    differing = [(ours, theirs) for ours, theirs in zip(typed, twin, strict=True) if ours.shown != theirs.shown]
    code = [
        as_code(ours, always=True) if ours.shown != theirs.shown else ours.code
        for ours, theirs in zip(typed, twin, strict=True)
    ]
    right = "\n".join(theirs.shown or "None" for _, theirs in differing)
    return _Part("\n".join(code), tuple(ours.shown or "None" for ours, _ in differing), right=right or None)


def _without_warnings(shown: str) -> str:
    return re.sub(r"(?m)^\S+:\d+: \w*Warning: .*\n?(  .*\n?)?", "", shown).strip("\n")


def _part(block: Block, page: Page) -> _Part:
    if block.kind == "session":
        return _session_part(block, page.blocks)
    code, results = with_results(with_expected_errors(without_version_lines(without_magics(block.text))))
    return _Part(code, outputs=tuple(results))


def _reported(page: Page, parts: Sequence[_Part], more: Sequence[str] = ()) -> Reported:
    wrong = [block for block in page.blocks if not introduces_right(block)]
    shown = [block.text for block in wrong if block.kind == "text" and not block.file and not _is_listing(block)]
    comments = [
        re.sub(r"(?m)^[^#\n]*(# ?(raises |[-=]*> )?)?", "", block.text) for block in wrong if block.kind == "python"
    ]
    logs = "\n".join([*shown, *more, *(block.text for block in wrong if block.kind == "session"), *comments])
    quoted = "\n".join(re.findall(r"(?<![\w.])(?:\w+\.)*[A-Z]\w*(?:Error|Exception): [^`\n]+", page.prose))
    return Reported(
        errors=tuple(errors_in(logs) or errors_in(quoted)),
        warnings=tuple(warnings_in(logs) or warnings_in(page.prose.replace("`", "\n"))),
        typed=tuple(text for part in parts for text in part.typed),
        commented=tuple(text for part in parts for text in part.outputs),
        outputs=(
            *map(_without_warnings, shown),
            *(_VERSION_LINE.sub("", _without_warnings(text)) for text in (*shown, *more)),
            *more,
            *prose.inline_values(page, has_others=bool(shown or more)),
            *prose.table_values(page),
        ),
        right=parts[0].right if len(parts) == 1 else None,
        prose=page.prose + "\n" + "\n".join(comments),
    )


def _is_listing(block: Block) -> bool:
    lines = block.text.strip().splitlines()
    announced = re.search(r"(?i)version|environment|system|freeze", block.heading) and re.search(r"\d\.\d", block.text)
    return bool(announced) or len(listed_versions(block.text)) > max(1, len(lines) / 2)


def _imports_for(module: ast.Module, code: str, home: str | None) -> dict[str, str | None]:
    """A line for each undefined name. A function that is called may be of the only package imported, or `home`'s."""
    wanted = {name: import_for(name, code) for name in undefined_names(module)}
    lacking = [name for name, line in wanted.items() if not line]
    imported = imported_by(module)
    home = imported[0] if len(imported) == 1 else None if imported else home
    if home and all(re.search(rf"(?<![\w.]){name}\(", code) for name in lacking):
        wanted |= {name: f"from {home} import {name}" for name in lacking}
    return wanted


def _script(
    filed: Filed, page: Page, code: str, files: Mapping[str, str], taken: str, is_shell: bool = False
) -> Script:
    """Raises CannotRun if it is not whole."""
    sources = [text for name, text in files.items() if name.endswith(".py")]
    notes, is_test = [f"Took {taken}."], False
    if not is_shell:
        if not (module := parses(code)):
            raise CannotRun(
                "its code is a fragment that Python cannot read; a whole script that shows the bug is missing"
            )
        wanted = _imports_for(module, code, prose.only_module_named(page, filed.repository))
        if lacking := [name for name, line in wanted.items() if not line]:
            raise CannotRun(uses_undefined(lacking))
        is_test = probe_check.is_test_file(module)
        if wanted:
            future = "".join(re.findall(r"(?m)^from __future__ .*\n", code))
            code = future + "".join(f"{line}\n" for line in wanted.values()) + code.replace(future, "")
            notes.append(f"Added {listed(f'`{line}`' for line in wanted.values())}.")
        if not is_test and module.body and probe_check.only_defines(module):
            raise CannotRun("its code is a fragment that only defines things; the call that fails is missing")
    sources += python_within(code) if is_shell else [code]
    check_code("\n".join([code, *sources]))
    own = {PurePosixPath(part).stem for name in files for part in name.split("/")}
    imports = [name for text in sources if (tree := parses(text)) for name in imported_by(tree) if name not in own]
    programs = re.findall(r"(?m)(?:^|[|&;] *)(?:\w+=\S+ +)*(?:python -m +)?(\w+)", code) if is_shell else []
    imports += [name for name in programs if name in distributions()]
    content = {name: (text + "\n").encode(errors="replace") for name, text in files.items()}
    source = (code.rstrip() + "\n").encode(errors="replace")
    return Script(
        Path(filed.name), source, is_test, tuple(dict.fromkeys(imports)), (), None, tuple(notes), is_shell, content
    )


def _shell_reading(filed: Filed, page: Page, files: dict[str, str], typed: list[Command]) -> Reading:
    unnamed = [block.text for block in page.blocks if block.kind == "python" and not block.file]
    wanted = [
        name for one in typed for name in re.findall(r"(?<![\w./-])([\w-]+\.py)\b", one.line) if name not in files
    ]
    files = files | (dict.fromkeys(wanted[:1], unnamed[0]) if unnamed else {})
    code = "\n".join(portable(one.line) for one in typed)
    taken = f"{count(len(typed), 'command')}" + (f", with {listed(files)}" if files else "")
    return Reading(
        _script(filed, page, code, files, taken, is_shell=True),
        _reported(page, [], [typed[-1].shown] if typed[-1].shown else []),
    )


def _prose_reading(filed: Filed, page: Page, files: dict[str, str]) -> Reading | None:
    """For a report whose command stands in its prose, or is only implied."""
    unnamed = [block.text for block in page.blocks if block.kind in ("python", "fragment") and not block.file]
    line, name = prose.command_on_a_file(page) or ("", "")
    if not line or not (name in files or unnamed):
        return None
    return _shell_reading(filed, page, files | {name: files.get(name) or unnamed[0]}, [Command(line, "")])


def _files_and_commands(page: Page) -> tuple[dict[str, str], list[Command]]:
    files = {block.file: block.text for block in reversed(page.blocks) if block.file}
    typed: list[Command] = []
    sessions = [block for block in page.blocks if block.kind == "shell"]
    for block in [block for block in sessions if not introduces_right(block)] or sessions:
        for command in commands(block.text):
            if (shown := re.fullmatch(r"cat ((?:[\w-]+/)*[\w-]+\.\w+)", command.line)) and not typed:
                files[shown[1]] = command.shown
            else:
                typed.append(command)
    return dict(sorted(files.items())), typed


def _python_readings(
    filed: Filed, page: Page, files: dict[str, str], more: Sequence[str]
) -> Iterator[Reading | CannotRun]:
    def is_script(block: Block) -> bool:
        imported = block.file and re.search(
            rf"\b(import|from) \S*{re.escape(PurePosixPath(block.file).stem)}\b", everything
        )
        return (
            block.kind in ("python", "session")
            and not imported
            and block.file != "conftest.py"
            and (block.file or ".py").endswith(".py")
        )

    everything = "\n".join(block.text for block in page.blocks)
    blocks = list(filter(is_script, page.blocks))
    wrong = [block for block in blocks if not introduces_right(block)] or blocks[:1]
    # What the failing block needs may have been defined in one that works.
    prepared = [block for block in blocks[: blocks.index(wrong[0])] if block.kind == "python"] + wrong if wrong else []
    prefixes = [wrong[:end] for end in range(1, len(wrong) + 1)]
    has_error = bool(_reported(page, [], more).errors)
    groups = [*(prefixes if has_error else [wrong]), prepared, *([block] for block in wrong)]
    beside = {name: text for name, text in files.items() if name not in {block.file for block in blocks}}
    for group in dict.fromkeys(tuple(group) for group in groups if group):
        parts = [_part(block, page) if block in wrong else _Part(block.text) for block in group]
        places = listed(str(page.blocks.index(block) + 1) for block in group)
        taken = f"the code of block{'s' if len(group) > 1 else ''} {places}" + (
            f", with {listed(beside)}" if beside else ""
        )
        try:
            script = _script(filed, page, "\n".join(part.code for part in parts), beside, taken)
            yield Reading(script, _reported(page, parts, more), is_part=not set(wrong) <= set(group))
        except CannotRun as obstacle:
            yield obstacle


def read_report(filed: Filed) -> Report:
    """Raises CannotRun, with what is missing."""
    page = with_pairs_told_apart(read_page(filed.text))
    files, typed = _files_and_commands(page)
    implied = None if typed else _prose_reading(filed, page, files)
    if not implied:
        check_page(page)
    if any(re.match(r"(git clone|docker|curl|wget)\b", one.line) for one in typed) and not any(
        block.kind != "shell" and block.kind != "text" for block in page.blocks
    ):
        raise CannotRun("its steps fetch a repository or an image; a script that shows the bug by itself is missing")
    found: list[Reading | CannotRun] = []
    # `python bug.py` adds nothing to the script, which is better run by itself.
    if typed and not all(
        re.fullmatch(r"python \S+\.py|cd \S+|(git clone|docker|curl|wget) .*", portable(one.line)) for one in typed
    ):
        found.append(_shell_reading(filed, page, files, typed))
    found += _python_readings(filed, page, files, [one.shown for one in typed if one.shown])
    if implied:
        # A test file is better run by itself, where its error can be seen and not only read from the output.
        found.insert(len(found) if implied.script.source.startswith(b"pytest") else 0, implied)
    readings = [one for one in found if isinstance(one, Reading)]
    if not readings:
        raise next(
            (one for one in found if isinstance(one, CannotRun)),
            CannotRun("a whole script that shows the bug is missing"),
        )
    return Report(filed, page, tuple(readings[:_MOST_READINGS]))
