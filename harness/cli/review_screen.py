"""The view of `repro review`: the report's words beside the two outcomes, and one key for each ruling."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Container, VerticalScroll
from textual.widgets import Footer, Static

from harness.base.errors import HarnessError
from harness.base.text import one_line, plain
from harness.commands.review import restorer
from harness.results.pages.contrast import Marked, contrasts
from harness.tracker.review_item import ReviewItem


def _side(release: str, pieces: Marked, sign: str, colour: str) -> Text:
    text = Text.assemble((f"{sign} {plain(release)}\n", f"bold {colour}"))
    for piece, differs in pieces:
        text.append(plain(piece), f"bold reverse {colour}" if differs else "")
    return text.append("\n")


def _outcomes(item: ReviewItem) -> Text:
    assert item.record
    parts = []
    for one in contrasts(item.record):
        old, new = one.marked()
        subject = item.record.subject
        parts += [Text(plain(one.statement) + "\n", "bold"), _side(f"{subject} {one.old_release}", old, "-", "red")]
        parts += [_side(f"{subject} {one.new_release}", new, "+", "green")]
    return Text("\n").join(parts)


class ReviewScreen(App[None]):
    """Each ruling is on disk as soon as its key is pressed. Recipes are run after the view has ended."""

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

    def __init__(self, items: Sequence[ReviewItem], evidence_of: Callable[[ReviewItem], str]) -> None:
        super().__init__()
        self._matters, self._evidence_of = items, evidence_of
        self._position, self._shows_evidence, self._last = 0, False, ""
        self._undo: list[Callable[[], None] | None] = []
        """For each matter that was passed, what takes its ruling back. None where it was skipped."""

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        with Container(id="panes"):
            yield VerticalScroll(Static(id="words"), id="left")
            yield VerticalScroll(Static(id="outcomes"), id="right")
        yield Footer()

    def on_mount(self) -> None:
        self.query_one("#right").border_title = "Is this change the fix?"
        self._draw()

    def _draw(self) -> None:
        if self._position == len(self._matters):
            title, words, outcomes = "That was the last one. q leaves, and u goes back.", "", Text()
        else:
            item = self._matters[self._position]
            assert item.record
            about, reported = item.record.about, item.record.reported
            title = f"{self._position + 1} of {len(self._matters)}  {item.name}  {about.title or ''}"
            words = self._evidence_of(item) if self._shows_evidence else reported.words if reported else ""
            words, outcomes = words or "\n".join(filter(None, about.files.values())), _outcomes(item)
        self.query_one("#title", Static).update(Text(one_line(title)))
        self.query_one("#words", Static).update(Text(plain(words)))
        self.query_one("#outcomes", Static).update(outcomes)
        self.query_one("#left").border_title = "The evidence" if self._shows_evidence else "The report"
        self.query_one("#right").border_subtitle = Text(self._last)
        for pane in self.query(VerticalScroll):
            pane.scroll_home(animate=False)

    def _go_on(self, rule: Callable[[ReviewItem], None] | None, word: str) -> None:
        if self._position == len(self._matters):
            return
        item = self._matters[self._position]
        restore = restorer(item) if rule else None
        try:
            if rule:
                rule(item)
        except HarnessError as refusal:
            self._last = one_line(str(refusal))
        else:
            self._undo.append(restore)
            self._position += 1
            self._shows_evidence = False
            self._last = f"{plain(item.name)} {word}"
        self._draw()

    def action_accept(self) -> None:
        self._go_on(ReviewItem.accept, "accepted")

    def action_dismiss_answer(self) -> None:
        self._go_on(ReviewItem.dismiss, "dismissed")

    def action_skip(self) -> None:
        self._go_on(None, "skipped")

    def action_evidence(self) -> None:
        self._shows_evidence = not self._shows_evidence
        self._draw()

    def action_undo(self) -> None:
        if not self._undo:
            return
        restore = self._undo.pop()
        if restore:
            restore()
        self._position -= 1
        self._last = "taken back" if restore else "back"
        self._draw()
