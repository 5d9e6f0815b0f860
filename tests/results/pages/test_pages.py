"""What holds for all pages together: escaping, the note, and the published example."""

import csv
import io
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import made_up
from support.lab import ROOT

import harness
from harness.base.model.record import About
from harness.results.pages import formats, markdown, note, table
from harness.results.pages.findings import describe_all_series
from harness.results.pages.overview import state_in_words
from harness.results.storage.locks import LockFolder

HOSTILE = (
    "=1+1 <script>x</script><evil> | **bold** [link](//x) ![i](y) `tick` ``` \x1b[31m \x1b]0;t\x07 \u202e @team\n# x"
)
RENDER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


class Page(HTMLParser):
    """The tags, URLs and text of an HTML page."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.addresses = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_untrusted_text_stays_text_in_every_format(lab):
    keys = dict.fromkeys(("title", "source", "cause", "notes", "unconfirmed"), HOSTILE)
    lab.recipe(
        f"print({HOSTILE!r})\nraise ValueError({HOSTILE!r})",
        env={"A": [HOSTILE, "b"]},
        workarounds={HOSTILE: {"env": {"B": HOSTILE}}},
        **keys,
    )
    done = lab.repro("matrix", "bug")
    records = harness.publish()
    outputs = {path.name: content.decode() for path, content in files(lab.folder / "results").items()}
    outputs |= {"terminal": done.stdout + done.stderr, "csv": formats.as_csv(records), "xml": formats.as_junit(records)}
    outputs["table.md"] = table.markdown(records[0])
    for name, text in outputs.items():
        assert not {"\x1b", "\x07", "\u202e"} & set(text), name
        if name.endswith((".md", ".html")):
            page = Page(RENDER(text) if name.endswith(".md") else text)
            assert not {"script", "evil"} & set(page.tags), name
            assert not {"//x", "y"} & set(page.addresses), name
            assert "<script>x</script><evil> | **bold** [link](//x)" in page.text, name
    assert Page(RENDER(outputs["table.md"])).tags.count("th") == 6
    rows = list(csv.reader(io.StringIO(outputs["csv"])))
    assert len(rows) == 5
    assert not any(cell.startswith("=") for row in rows for cell in row)
    assert len(ElementTree.fromstring(outputs["xml"]).findall(".//failure")) == 4


@given(st.text("ab1 .-+=_*`\\|<>[]()!#&;~@:/w", min_size=1).filter(str.strip))
def test_any_text_survives_markdown(text):
    words = " ".join(text.split())
    for source in (markdown.text(text), markdown.code(text)):
        page = Page(RENDER(source))
        assert page.text.strip() == words
        assert set(page.tags) <= {"p", "code"}


@pytest.mark.parametrize(
    ("signs", "expected", "sentence"),
    [
        ("GBBBG", "fixed", "Reproduced on widget 2 to 4, introduced in 2, fixed in 5."),
        (
            "G.B?G",
            "fixed",
            "Reproduced on widget 3, introduced after 1 and no later than 3, fixed after 3 and no later than 5.",
        ),
        ("B.B", "open", "Reproduced on widget 1 and 3, not fixed in the latest release."),
        ("F.", "affected", "Reproduced in some runs on widget 1, no fix seen."),
        ("GG?", "not reproduced", "Not reproduced on widget 1 and 2."),
        ("?-", "undecided", "Could not tell."),
    ],
)
def test_the_finding_claims_only_what_was_run(signs, expected, sentence):
    record = made_up.record(signs)
    assert (state_in_words(record), describe_all_series(record)) == (expected, sentence)


def test_the_note_has_its_parts_and_a_cause_only_from_the_author(lab):
    lab.index.publish("widget", "0.5")
    lab.releases({"1.0": "def work():\n    raise ValueError('the bug')\n"})
    lab.cell(matrix={"widget": "1.0"})
    harness.publish()
    text = (lab.folder / "results/bug/evidence.md").read_text()
    places = [text.index(part) for part in ("Still open", "| 1.0", "import widget", "--with widget==1.0 python bug.py")]
    assert places == sorted(places)
    assert "Cause" not in text
    assert "widget/__init__.py:2   raise ValueError('the bug')" in text
    assert "Not run: widget 0.5." in (lab.folder / "results/_site/bug/index.html").read_text()


def test_a_note_claims_no_limit_that_was_not_enforced_and_quotes_the_whole_statement(lab):
    lab.cell("import widget\nwidget.work(\n)\n")
    harness.publish()
    text = (lab.folder / "results/bug/evidence.md").read_text()
    assert "GiB" not in text
    assert "  widget.work(\n  )\n" in text


def test_a_note_says_that_uv_has_no_python_3_7(lab, in_channel):
    in_channel("python 3.7.*")
    lab.cell(python="3.7")
    harness.publish()
    assert "uv cannot download Python 3.7" in (lab.folder / "results/bug/evidence.md").read_text()


def test_a_huge_record_still_fits_a_comment(lab):
    real = lab.cell("print('é' * 100_000); int('x')", notes=["long " * 2000] * 5)
    cells = [replace(real, versions={"widget": f"1.{minor}"}, detail=f"{minor} " * 150) for minor in range(3000)]
    record = replace(harness.read_record("bug"), cells=tuple(cells), about=About(files={"bug.py": "é" * 60_000}))
    text = note.note(record, LockFolder(lab.folder / "results/bug/locks"))
    assert len(text.encode()) <= 65_536
    assert "uv run" in text
    assert "1.2999" in text


def test_the_committed_results_are_what_publish_writes(tmp_path, program):
    # From git's index, since `make matrix` changes the records in the working tree.
    listed = subprocess.run([program("git"), "ls-files", "-z", "results"], cwd=ROOT, capture_output=True).stdout
    if not listed:
        pytest.skip("this is not a git checkout")
    subprocess.run(
        ["git", "checkout-index", "-z", "--stdin", f"--prefix={tmp_path}/"], input=listed, cwd=ROOT, check=True
    )
    shutil.copytree(tmp_path / "results", tmp_path / "fresh", ignore=shutil.ignore_patterns("*.md", "_site"))
    harness.publish(tmp_path / "fresh")
    written = files(tmp_path / "fresh")
    committed = files(tmp_path / "results")
    differing = [name for name in written | committed if written.get(name) != committed.get(name)]
    assert differing == [], "run `make publish` and `git add results`"


def test_the_site_needs_nothing_outside_it():
    pages = list((ROOT / "results/_site").rglob("*.html"))
    assert pages
    for path in pages:
        page = Page(path.read_text("utf-8"))
        local = [address for address in page.addresses if not address.startswith(("https:", "data:"))]
        assert "script" not in page.tags
        assert all((path.parent / address).is_file() for address in local)
