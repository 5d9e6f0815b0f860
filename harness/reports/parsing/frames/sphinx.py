"""Sphinx: a project made of the report's pages, settings and module, built to text so that its output can be quoted."""

import ast
import re

from harness.recipes.syntax.names import statement_of
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.steps import Step

from .files import given_files, python_texts, unnamed_blocks

_EXTENSIONS = ("autodoc", "autosummary", "napoleon", "viewcode", "doctest", "todo", "mathjax")
_SETTING = re.compile(r"extensions|(autodoc|autosummary|napoleon|rst|html|latex|nitpick|numfig|default|add)\w*")
_MARKUP = re.compile(r"(?m)^\s*\.\. [\w:-]+::|:[\w:]+:`")
_EVERYTHING = (":members:", ":undoc-members:", ":private-members:", ":special-members: __init__")
_BUILD = "sphinx-build -q -b text . _build && find _build -name '*.txt' | sort | xargs cat"


def _settings(parsed: ParsedReport) -> list[str]:
    found: dict[str, str] = {}
    for step in parsed.steps:
        match statement_of(step.code):
            case ast.Assign(targets=[ast.Name(name)], value=given) if _SETTING.fullmatch(name):
                if not any(isinstance(node, ast.Name) for node in ast.walk(given)):
                    found.setdefault(name, step.code)
    return list(found.values())


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    if subject != "sphinx":
        return interpretations
    files = {name.rpartition("/")[2]: text for name, text in given_files(parsed).items()}
    pages = [one.text for one in unnamed_blocks(parsed) if _MARKUP.search(one.text) and '"""' not in one.text]
    pages = re.findall(r"`(\.\. auto\w+:: [\w.]+)`", parsed.own_text) or [page for page in pages if "$ " not in page]
    index = files.get("index.rst") or next(iter(pages), "")
    modules = [name[:-3] for name in files if name.endswith(".py") and name not in ("conf.py", "__init__.py")]
    codes = [text for text in python_texts(parsed) if re.search(r"(?m)^(def|class) ", text) and "sphinx" not in text]
    if codes and not modules:
        documented = re.search(r"automodule:: (\w+)|auto\w+:: (\w+)\.", index)
        modules = [documented[1] or documented[2] if documented else "example"]
        files[f"{modules[0]}.py"] = codes[0]
        if index and not documented:
            index = f".. currentmodule:: {modules[0]}\n\n{index}" if ".. auto" in index else ""
    made_up = () if index else ("index.rst",)
    if modules and not index:
        index = f".. automodule:: {modules[0]}\n" + "".join(f"   {option}\n" for option in _EVERYTHING)
    if not index and not any(name.endswith(".rst") for name in files):
        return interpretations
    extensions = [f"sphinx.ext.{name}" for name in _EXTENSIONS if name in parsed.own_text.lower() or name == "autodoc"]
    usual = ["import sys", "sys.path.insert(0, '.')", "master_doc = 'index'", f"extensions = {extensions}"]
    files |= {"conf.py": "\n".join([*usual, files.get("conf.py") or "\n".join(_settings(parsed))]).rstrip() + "\n"}
    files["index.rst"] = index + "\n"
    own = Interpretation((Step(_BUILD, "shown"),), "shell", files, tools=(subject,), made_up=made_up)
    return [own, *(one for one in interpretations if one.is_shell or subject in one.imports or "sphinx." in one.source)]
