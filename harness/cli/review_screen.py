"""The screen of `repro review`: a report beside the outcomes before and after a change."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Container, VerticalScroll
from textual.widgets import Footer, Static

from harness.base.errors import HarnessError
from harness.base.text import escape_controls, one_line
from harness.commands.review import make_undo
from harness.results.pages.contrast import Marked, contrasts
from harness.results.pages.table import terminal
from harness.tracker.review_item import ReviewItem


def _highlighted(heading: str, pieces: Marked, *, colour: str) -> Text:
    """Return one release's outcome, with the words highlighted in which it differs from the other's."""
    text = Text.assemble((f"{escape_controls(heading)}\n", f"bold {colour}"))
    for piece, differs in pieces:
        style = f"bold reverse {colour}" if differs else ""
        text.append(escape_controls(piece), style)
    return text.append("\n")


def _outcomes(item: ReviewItem) -> Text:
    """Return each changed statement, with what it does before and after the change."""
    assert item.record
    subject = item.record.subject
    parts = []
    for contrast in contrasts(item.record):
        old, new = contrast.marked()
        parts.append(Text(escape_controls(contrast.statement) + "\n", "bold"))
        parts.append(_highlighted(f"- {subject} {contrast.old_release}", old, colour="red"))
        parts.append(_highlighted(f"+ {subject} {contrast.new_release}", new, colour="green"))
    return Text("\n").join(parts)


def _evidence(item: ReviewItem) -> str:
    """Return the record's table, and the files of its probe."""
    assert item.record
    files = [f"{name}:\n{text}" for name, text in item.record.about.files.items() if text]
    return "\n".join([terminal(item.record, 60, verbose=True), *files])


def _report_text(item: ReviewItem) -> str:
    """Return the start of the report or, if that was not kept, the probe."""
    assert item.record
    if item.record.reported and item.record.reported.words:
        return item.record.reported.words
    return "\n".join(text for text in item.record.about.files.values() if text)


class ReviewScreen(App[None]):
    """Shows one changed answer at a time, and takes a key to accept, dismiss or skip it.

    Each ruling is saved as soon as its key is pressed. Recipes are run after the screen has closed.
    """

    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (90, "wide")]  # noqa: RUF012
    CSS = """
    #title { padding: 0 1; text-style: bold; background: $panel; }
    #panes { layout: horizontal; }
    .narrow #panes { layout: vertical; }
    VerticalScroll { width: 1fr; height: 1fr; padding: 0 1; border: round $secondary; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        ("a", "accept", "accept"),
        ("d", "dismiss_answer", "dismiss"),
        ("s", "skip", "skip"),
        ("e", "evidence", "evidence"),
        ("u", "undo", "undo"),
        ("q", "quit", "quit"),
    ]

    def __init__(self, items: Sequence[ReviewItem]) -> None:
        super().__init__()
        self._items = items
        self._position = 0
        self._shows_evidence = False
        self._status = ""
        self._undo_stack: list[Callable[[], None] | None] = []
        """For each item before the current one, a function that undoes its ruling. None if it was skipped."""

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        with Container(id="panes"):
            yield VerticalScroll(Static(id="words"), id="left")
            yield VerticalScroll(Static(id="outcomes"), id="right")
        yield Footer()

    def on_mount(self) -> None:
        self.query_one("#right").border_title = "Is this change the fix?"
        self._draw()

    def _show(self, title: str, left: str, right: Text) -> None:
        self.query_one("#title", Static).update(Text(one_line(title)))
        self.query_one("#words", Static).update(Text(escape_controls(left)))
        self.query_one("#outcomes", Static).update(right)
        self.query_one("#left").border_title = "The evidence" if self._shows_evidence else "The report"
        self.query_one("#right").border_subtitle = Text(self._status)
        for pane in self.query(VerticalScroll):
            pane.scroll_home(animate=False)

    def _draw(self) -> None:
        if self._position == len(self._items):
            self._show("That was the last one. Press q to quit, or u to go back.", "", Text())
            return
        item = self._items[self._position]
        assert item.record
        title = f"{self._position + 1} of {len(self._items)}  {item.name}  {item.record.about.title or ''}"
        left = _evidence(item) if self._shows_evidence else _report_text(item)
        self._show(title, left, _outcomes(item))

    def _rule_and_advance(self, rule: Callable[[ReviewItem], None] | None, past_tense: str) -> None:
        if self._position == len(self._items):
            return
        item = self._items[self._position]
        undo = None
        if rule:
            undo = make_undo(item)
            try:
                rule(item)
            except HarnessError as refusal:
                self._status = one_line(str(refusal))
                self._draw()
                return
        self._undo_stack.append(undo)
        self._position += 1
        self._shows_evidence = False
        self._status = f"{escape_controls(item.name)} {past_tense}"
        self._draw()

    def action_accept(self) -> None:
        self._rule_and_advance(ReviewItem.accept, "accepted")

    def action_dismiss_answer(self) -> None:
        self._rule_and_advance(ReviewItem.dismiss, "dismissed")

    def action_skip(self) -> None:
        self._rule_and_advance(None, "skipped")

    def action_evidence(self) -> None:
        self._shows_evidence = not self._shows_evidence
        self._draw()

    def action_undo(self) -> None:
        if not self._undo_stack:
            return
        undo = self._undo_stack.pop()
        if undo:
            undo()
            self._status = "ruling undone"
        else:
            self._status = "went back"
        self._position -= 1
        self._draw()
