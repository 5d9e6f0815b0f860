"""Each file in corpus/ is a report and, after a line of five dashes and the word "expected", its reading in YAML."""

import random
import time
from pathlib import Path

import pytest
import yaml
from packaging.version import Version

from harness.base.model.release import Download, Release
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.report import of_text
from harness.reports.reproduction.context import open_context

CORPUS = sorted(Path(__file__).with_name("corpus").glob("*.md"))
WHEEL = Download(filename="any.whl", url="", sha256=None, size=1, uploaded=None, requires_python=None, yanked=False)
RELEASES = {Version(one): Release(version=one, files=(WHEEL,)) for one in ("1.0", "1.1", "2.0", "2.1", "3.0")}


def opened(text):
    return open_context(of_text("issue", "issue.md", text), Flags(), lambda name: RELEASES)


def reading_of(text):
    try:
        context = opened(text)
    except Declined as refusal:
        return {"declined": refusal.missing}
    first = context.interpretations[0] if context.interpretations else None
    return {
        "subject": context.subject,
        "start": str(context.starts[0]),
        "good": list(map(str, context.said.good)),
        "last_seen": str(context.last_seen),
        "read": first and first.in_words(),
        "errors": context.matcher.errors,
        "probe": first and first.source,
        "results": first and [step.result for step in first.steps if step.result],
        "files": first and {name: text for name, text in first.files.items() if name != "django_frame.py"},
        "launcher": first and [first.launcher, *first.args],
        "pins": first and list(context.program(first).setting.pins),
    }


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
def test_a_report_is_read_as_expected(path, line_end):
    text, expected = path.read_text().split("\n----- expected\n")
    wanted, found = yaml.safe_load(expected), reading_of(text.replace("\n", line_end))
    assert {key: found.get(key) for key in wanted} == wanted


PIECES = ["`", "```", ">>> ", "... ", "(", ")", "[", '"""', "'", "=", "#", " ", "\t", "\n", "$ ", "1.", "a", "a/", "_"]
PIECES += ["def f():", "class A:", "<!--", "> ", "Error: ", "expected ", "\\", "* ", "{%", "@", "\x1b[", "\u00e9", "."]
PIECES += ["\u201c", "\u2018", "\u00a0", "should ", "a==1.0\n", "select ", " commented", "still "]


@pytest.mark.parametrize("seed", range(40))
def test_no_text_crashes_or_stalls_the_reader(seed):
    chance = random.Random(seed)
    pieces = chance.sample(PIECES, chance.choice([1, 2, 3, 8, len(PIECES)]))
    noise = "".join(chance.choices(pieces, k=15_000))
    text = chance.choice(CORPUS).read_text().replace("\n", "\n" + noise + "\n", 1)
    began = time.process_time()
    assert reading_of(text)
    # This is no measure of speed: a pattern that backtracks takes minutes on such a text.
    assert time.process_time() - began < 10
