"""What the manual shows is so."""

import re
import shlex
import shutil

from support.lab import ROOT

PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md", *ROOT.glob("docs/*.md")])


def test_each_example_prints_what_it_shows(public_lab, monkeypatch):
    shutil.copy(ROOT / "docs/issue.md", public_lab.folder)
    shutil.copytree(ROOT / "docs/upgrade", public_lab.folder / "upgrade")
    # The other pages go on from the tutorial.
    pages = sorted(PAGES, key=lambda page: page.name != "tutorial.md")
    blocks = [block for page in pages for block in re.findall(r"(?s)```console\n(.*?)```", page.read_text())]
    assert blocks
    for block in blocks:
        monkeypatch.chdir(public_lab.folder)
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n|\n)*)", block):
            program, *words = shlex.split(command)
            if program == "cd":
                monkeypatch.chdir(*words)
                continue
            done = public_lab.repro(*words, status=int(words[0] == "culprit"))
            pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines())
            assert re.fullmatch(pattern, done.stderr + done.stdout), done.stderr + done.stdout


def test_the_readmes_table_is_the_recorded_one():
    def answer(page):
        """Without the counts, which grow when the README's first command is run."""
        return re.sub(r"\d+/\d+|[ -]+", "", re.search(r"(?ms)^\*\*.*?\|\n\n", (ROOT / page).read_text())[0])

    assert answer("README.md") == answer("results/int64_mean/README.md")


def test_every_link_and_path_leads_somewhere():
    for page in PAGES:
        text = page.read_text()
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], (
                page,
                anchor,
            )
    for name in re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/development.md").read_text()):
        assert (ROOT / "harness" / name).exists() or (ROOT / name).exists(), name
