import ast
from pathlib import Path

from harness.recipes import parse_recipe
from harness.recipes.frames import django

RECIPE = b"probe: bug.py\nframe: django\nmatrix: {django: '5.0'}\nsymptom: {raises: KeyError}\n"


def framed_files(*lines):
    return parse_recipe(RECIPE, Path("bug.yaml"), {"bug.py": "\r\n".join(lines).encode()}).files


def test_the_set_up_follows_future_imports_and_tables_are_made_after_each_new_model():
    files = framed_files(
        "from __future__ import annotations",
        "class Book(Model): pass",
        "Book.objects.create()",
        "Book.objects.count()",
        "class Shop(Model): pass",
        "import json",
        "Shop.objects.count()",
    )
    assert files.keys() == {"bug.py", "django_frame.py"}
    assert files["bug.py"].decode().split("\n") == [
        "from __future__ import annotations",
        "import django_frame as frame",
        "frame.set_up(globals(), 'app')",
        "class Book(Model): pass",
        "frame.make_tables()",
        "Book.objects.create()",
        "Book.objects.count()",
        "class Shop(Model): pass",
        "import json",
        "frame.make_tables()",
        "Shop.objects.count()",
    ]


def test_a_script_gets_its_frame_only_once():
    files = framed_files("print(1)")
    assert framed_files(files["bug.py"].decode()) == files


def test_settings_are_the_first_literal_value_of_each_name_that_the_frame_does_not_need():
    module = ast.parse("USE_TZ = False\nUSE_TZ = True\nDATABASES = {}\nROOT = other\nlower = 1")
    assert django.literal_settings(module.body) == ["USE_TZ=False"]


def test_tables_are_never_made_between_a_decorator_and_its_function():
    script = framed_files("import asyncio", "@staticmethod", "async def view(): pass", "asyncio.run(view())")["bug.py"]
    assert b"frame.make_tables()\n@staticmethod\nasync def view" in script
