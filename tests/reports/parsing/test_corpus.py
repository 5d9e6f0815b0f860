"""Each file in corpus/ has a report and, below the line "----- expected", what it must give, in YAML."""

import random
import time
from pathlib import Path

import pytest
import yaml
from packaging.version import Version

from harness.base.model.release import Download, Release
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.report import report_from_text
from harness.reports.reproduction.context import open_context

CORPUS = sorted(Path(__file__).with_name("corpus").glob("*.md"))
WHEEL = Download(filename="any.whl", url="", sha256=None, size=1, uploaded=None, requires_python=None, yanked=False)
VERSIONS = ("1.0", "1.1", "2.0", "2.1", "3.0")
RELEASES = {Version(version): Release(version=version, files=(WHEEL,)) for version in VERSIONS}


def summary_of(text):
    """Return what is read from a report, by the keys that the corpus uses."""
    try:
        context = open_context(report_from_text("issue", "issue.md", text), Flags(), lambda name: RELEASES)
    except Declined as refusal:
        return {"declined": refusal.missing}
    summary = {
        "subject": context.subject,
        "start": str(context.starts[0]),
        "good": list(map(str, context.mentioned.good)),
        "last_seen": str(context.last_seen),
        "errors": context.matcher.errors,
    }
    if not context.interpretations:
        return summary
    likeliest = context.interpretations[0]
    return summary | {
        "read": likeliest.describe(),
        "probe": likeliest.source,
        "results": [step.result for step in likeliest.steps if step.result],
        "files": {name: text for name, text in likeliest.files.items() if name != "django_frame.py"},
        "launcher": [likeliest.launcher, *likeliest.args],
        "pins": list(context.program(likeliest).settings.pins),
    }


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
def test_a_report_is_read_as_expected(path, line_end):
    text, expected_yaml = path.read_text().split("\n----- expected\n")
    expected = yaml.safe_load(expected_yaml)
    summary = summary_of(text.replace("\n", line_end))
    assert {key: summary.get(key) for key in expected} == expected


PIECES = ["`", "```", ">>> ", "... ", "(", ")", "[", '"""', "'", "=", "#", " ", "\t", "\n", "$ ", "1.", "a", "a/", "_"]
PIECES += ["def f():", "class A:", "<!--", "> ", "Error: ", "expected ", "\\", "* ", "{%", "@", "\x1b[", "\u00e9", "."]
PIECES += ["\u201c", "\u2018", "\u00a0", "should ", "a==1.0\n", "select ", " commented", "still "]


@pytest.mark.parametrize("seed", range(40))
def test_no_text_crashes_or_stalls_the_reader(seed):
    generator = random.Random(seed)
    pieces = generator.sample(PIECES, generator.choice([1, 2, 3, 8, len(PIECES)]))
    noise = "".join(generator.choices(pieces, k=15_000))
    text = generator.choice(CORPUS).read_text().replace("\n", "\n" + noise + "\n", 1)
    began = time.process_time()
    assert summary_of(text)
    # This is no measure of speed: a pattern that backtracks takes minutes on such a text.
    assert time.process_time() - began < 10
