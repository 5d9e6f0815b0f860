"""Each frame, through the interpretations of a whole report. The files in ../corpus have the usual case of each."""

import pytest

from harness.reports.parsing.interpret import interpretations_of
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import report_from_text

FUNCTION = "def area(radius):\n    pass"


def fenced(text, language=""):
    return f"\n```{language}\n{text}\n```\n"


def likeliest(subject, text):
    return interpretations_of(parse(report_from_text("issue", "issue.md", text), subject), subject)[0]


def codes(interpretation):
    return [step.code for step in interpretation.steps]


def test_django_gets_a_model_that_the_report_only_queries():
    query = "Book.objects.annotate(total=Count('pages')).filter(author__name='x').order_by('-total')"
    assert "Book = frame.stand_in('Book', 'author', 'pages')" in codes(likeliest("django", fenced(query)))


def test_django_renders_a_template_in_the_report():
    assert codes(likeliest("django", fenced("{{ size|add:1 }}", "html")))[-1] == "frame.render('{{ size|add:1 }}')"


def test_django_leaves_a_script_that_configures_itself_alone():
    assert codes(likeliest("django", fenced("settings.configure()"))) == ["settings.configure()"]


def test_pytest_rebuilds_a_test_from_its_failure_output():
    output = "    def test_a():\n>       assert f() == 1\nE       assert 2 == 1"
    assert likeliest("pytest", fenced(output, "sh")).files == {"test_report.py": "def test_a():\n    assert f() == 1\n"}


def test_pytest_puts_hooks_into_a_conftest():
    hook = "def pytest_configure(config): pass"
    assert likeliest("pytest", fenced(hook) + fenced("def test_a(): pass")).files["conftest.py"] == hook + "\n"


def test_pytest_gets_the_plugins_that_marks_and_options_need():
    text = fenced("@pytest.mark.asyncio\nasync def test_a(): pass") + fenced("$ pytest -n 2")
    assert likeliest("pytest", text).tools == ("pytest", "pytest-asyncio", "pytest-xdist")


@pytest.mark.parametrize(("prose", "command"), [("It fails.", "pytest -W ignore"), ("It warns.", "pytest")])
def test_pytest_hides_warnings_unless_the_report_is_about_them(prose, command):
    assert codes(likeliest("pytest", prose + fenced("def test_a(): pass"))) == [command]


def test_pytest_skips_a_command_on_files_that_the_report_does_not_give():
    text = fenced("def test_a(): pass") + fenced("$ pytest -x suite/unit")
    assert codes(likeliest("pytest", text)) == ["pytest -W ignore"]


def test_sphinx_documents_all_of_the_code_if_the_report_has_no_page():
    files = likeliest("sphinx", fenced(FUNCTION)).files
    assert files["example.py"] == FUNCTION + "\n"
    assert files["index.rst"].startswith(".. automodule:: example\n   :members:\n")


def test_sphinx_names_the_module_as_the_page_does():
    files = likeliest("sphinx", fenced(FUNCTION) + fenced(".. autofunction:: shapes.area", "rst")).files
    assert files["shapes.py"] == FUNCTION + "\n"


def test_sphinx_points_a_page_without_a_module_at_the_code():
    files = likeliest("sphinx", fenced(FUNCTION) + fenced(".. autofunction:: area", "rst")).files
    assert files["index.rst"].startswith(".. currentmodule:: example\n\n.. autofunction:: area")


def test_sphinx_takes_settings_from_the_report():
    files = likeliest("sphinx", fenced(FUNCTION) + fenced("autodoc_typehints = 'none'")).files
    assert files["conf.py"].endswith("\nautodoc_typehints = 'none'\n")


def test_a_linter_gets_some_input_if_the_report_has_only_a_command():
    assert codes(likeliest("pylint", fenced("$ pylint --jobs=2 src"))) == ["pylint --jobs=2 example.py"]


def test_a_pylintrc_without_a_section_gets_one():
    text = "In `.pylintrc`:" + fenced("jobs=2", "ini") + fenced("import os", "python")
    assert likeliest("pylint", text).files[".pylintrc"] == "[MASTER]\njobs=2\n"


def test_a_block_in_the_subjects_language_is_passed_to_it():
    assert codes(likeliest("pyyaml", fenced("a: 1", "yaml"))) == ["import yaml", r"yaml.safe_load('a: 1\n')"]


def test_axes_that_a_plot_assumes_are_created():
    assert codes(likeliest("matplotlib", fenced("ax.plot([1])")))[:3] == [
        "import matplotlib.pyplot as plt",
        "fig, ax = plt.subplots()",
        "ax.plot([1])",
    ]


@pytest.mark.parametrize(("code", "is_enabled"), [("sqrt(2)", True), ("pprint(sqrt(2))", False)])
def test_sympy_draws_formulas_if_the_reporters_console_did(code, is_enabled):
    source = likeliest("sympy", fenced(f">>> {code}\n\u221a2")).source
    assert ("init_printing" in source) is is_enabled
