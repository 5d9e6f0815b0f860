"""The parsers that the project wrote get seeded noise. A pattern that backtracks would take minutes on it."""

import random
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness import InputError
from harness.inside import plain_text
from harness.judge import output_matching
from harness.judge.message_matching import stable_part
from harness.recipes import parse_recipe
from harness.reports.parsing.freeze import read_freeze
from harness.reports.parsing.missing_dependencies import hub_inputs
from harness.reports.parsing.notebook import Notebook
from harness.reports.parsing.outcomes import normalised_lines
from harness.reports.parsing.script import read_script
from harness.results.pages import markdown
from harness.sources.metadata import repository_in

PIECES = [
    *"ab1 .-_=/\\'\"`()[]{}:#%!&*,\n\t",
    "0x",
    "np.",
    "\x1b[",
    "# /// script\n",
    "from_pretrained(",
    "%time ",
    "- ",
]


def from_a_file(read):
    def parser(text):
        Path("noise.py").write_text(text)
        return read(Path("noise.py"))

    return parser


PARSERS = {
    "recipe": lambda text: parse_recipe(text.encode(), Path("bug.yaml")),
    "script": from_a_file(read_script),
    "freeze": from_a_file(read_freeze),
    "notebook": lambda text: Notebook().add_cell(text),
    "inputs": hub_inputs,
    "metadata": lambda text: repository_in(b"Project-URL: " + text.encode()),
    "output": lambda text: (normalised_lines(text), stable_part(text), plain_text.contains(text, text[:40] + " x")),
    "values": lambda text: output_matching.has_values_in_any_order(text[:8000], text[-200:]),
    "markdown": markdown.text,
}


@pytest.mark.parametrize("name", PARSERS)
def test_noise_is_read_or_refused_and_stalls_nothing(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator = random.Random(name)
    for _ in range(30):
        pieces = generator.sample(PIECES, generator.choice([1, 2, 4, len(PIECES)]))
        text = "".join(generator.choices(pieces, k=10_000))
        began = time.process_time()
        with suppress(InputError):
            PARSERS[name](text)
        assert time.process_time() - began < 5, pieces
