"""Sphinx: make a project from the report's pages, settings and module, and build it to text, which can be compared."""

import ast
import re
from collections.abc import Mapping

from harness.recipes.syntax.names import statement_of
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.steps import Step

from .files import report_files, unnamed_python

# autodoc is always enabled, and each of the others if the report mentions it.
_EXTENSIONS = ("autodoc", "autosummary", "napoleon", "viewcode", "doctest", "todo", "mathjax")
_SETTING_NAME = re.compile(r"extensions|(autodoc|autosummary|napoleon|rst|html|latex|nitpick|numfig|default|add)\w*")
# A directive such as ".. note::", or a role such as ":py:class:`"
_RST_MARKUP = re.compile(r"(?m)^\s*\.\. [\w:-]+::|:[\w:]+:`")
_INLINE_AUTODOC_DIRECTIVE = re.compile(r"`(\.\. auto\w+:: [\w.]+)`")
# "shapes" in "automodule:: shapes" or "autoclass:: shapes.Circle"
_DOCUMENTED_MODULE = re.compile(r"automodule:: (\w+)|auto\w+:: (\w+)\.")
_ALL_MEMBERS = (":members:", ":undoc-members:", ":private-members:", ":special-members: __init__")
_BUILD_AND_PRINT = "sphinx-build -q -b text . _build && find _build -name '*.txt' | sort | xargs cat"


def _literal_settings(parsed: ParsedReport) -> list[str]:
    """Return the report's assignments to Sphinx settings, unless their values need other names."""
    assignments: dict[str, str] = {}
    for step in parsed.steps:
        match statement_of(step.code):
            case ast.Assign(targets=[ast.Name(name)], value=value) if _SETTING_NAME.fullmatch(name):
                if not any(isinstance(node, ast.Name) for node in ast.walk(value)):
                    assignments.setdefault(name, step.code)
    return list(assignments.values())


def _conf_py(parsed: ParsedReport, files: Mapping[str, str]) -> str:
    """Return the project's conf.py: defaults first, so that the report's own settings override them."""
    text = parsed.main_text.lower()
    extensions = [f"sphinx.ext.{name}" for name in _EXTENSIONS if name in text or name == "autodoc"]
    defaults = ["import sys", "sys.path.insert(0, '.')", "master_doc = 'index'", f"extensions = {extensions}"]
    reported_settings = files.get("conf.py") or "\n".join(_literal_settings(parsed))
    return "\n".join([*defaults, reported_settings]).rstrip() + "\n"


def _unnamed_page(parsed: ParsedReport) -> str:
    """Return the first reStructuredText in the report that is not a named file, or "" if there is none."""
    directive = _INLINE_AUTODOC_DIRECTIVE.search(parsed.main_text)
    if directive:
        return directive[1]
    for block in parsed.unnamed_blocks:
        is_python_or_shell = '"""' in block.text or "$ " in block.text
        if _RST_MARKUP.search(block.text) and not is_python_or_shell:
            return block.text
    return ""


def _code_to_document(parsed: ParsedReport) -> str | None:
    for code in unnamed_python(parsed):
        if re.search(r"(?m)^(def|class) ", code) and "sphinx" not in code:
            return code
    return None


def _link_page_to_code(page: str) -> tuple[str, str]:
    """Choose the module name for the report's unnamed code. Return it, and the page adjusted to document it.

    A page without an autodoc directive would not show that code, so it is dropped.
    """
    documented = _DOCUMENTED_MODULE.search(page)
    if documented:
        return documented[1] or documented[2], page
    if ".. auto" in page:
        return "example", f".. currentmodule:: example\n\n{page}"
    return "example", ""


def _sphinx_build(parsed: ParsedReport) -> Interpretation | None:
    """Return the build of a project that is made from the report, or None if the report has nothing to build."""
    # All files go into one folder.
    files = {path.rpartition("/")[2]: text for path, text in report_files(parsed).items()}
    index = files.get("index.rst") or _unnamed_page(parsed)
    python_files = [name for name in files if name.endswith(".py") and name not in ("conf.py", "__init__.py")]
    code = _code_to_document(parsed)
    module = None
    if python_files:
        module = python_files[0].removesuffix(".py")
    elif code:
        module, index = _link_page_to_code(index)
        files[f"{module}.py"] = code

    generated_files: tuple[str, ...] = ()
    if not index:
        generated_files = ("index.rst",)
        if module is not None:
            index = f".. automodule:: {module}\n" + "".join(f"   {option}\n" for option in _ALL_MEMBERS)
        elif not any(name.endswith(".rst") for name in files):
            return None
    files["conf.py"] = _conf_py(parsed, files)
    files["index.rst"] = index + "\n"
    build = Step(_BUILD_AND_PRINT, "shown")
    return Interpretation((build,), "shell", files=files, tools=("sphinx",), generated_files=generated_files)


def _runs_without_a_project(interpretation: Interpretation) -> bool:
    return interpretation.is_shell or "sphinx" in interpretation.imports or "sphinx." in interpretation.source


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    if subject != "sphinx":
        return interpretations
    build = _sphinx_build(parsed)
    if not build:
        return interpretations
    return [build, *filter(_runs_without_a_project, interpretations)]
