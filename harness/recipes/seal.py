"""The first line of a recipe that the harness drafted. It holds a digest, so that an edit shows."""

from harness.base.model.ruling import REPORTS_OWN
from harness.base.model.values import digest

from .load import Recipe


def _hex(content: bytes) -> str:
    # A checkout may change the ends of lines, and that is no edit.
    return content.replace(b"\r\n", b"\n").hex()


def sealed(text: bytes, probe: bytes) -> bytes:
    content = digest(_hex(text), _hex(probe))[:8]
    seal = f"# Drafted by repro-harness ({content}). Edit this or its probe, and `triage` leaves both alone.\n"
    return seal.encode() + text


def is_untouched(recipe: Recipe) -> bool:
    """Say whether the harness drafted a recipe, and nobody has edited it or its probe."""
    text = recipe.text.replace(b"\r\n", b"\n")
    return text == sealed(text.partition(b"\n")[2], recipe.files[recipe.spec.probe.file])


def is_guess(recipe: Recipe) -> bool:
    """Say whether a recipe is the harness's own interpretation of a report, which it may make again."""
    return is_untouched(recipe) and not recipe.spec.supplied


def probe_digest(recipe: Recipe) -> str:
    """Name what a recipe runs and looks for. A ruling lapses when this changes."""
    if is_guess(recipe) and not recipe.spec.written_by:
        return REPORTS_OWN
    keys = recipe.spec.model_dump(include={"symptom", "expected"}, exclude_defaults=True)
    return digest(keys, sorted(map(_hex, recipe.files.values())))[:16]
