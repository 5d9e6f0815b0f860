"""The seal: the first line of a recipe that the harness drafted.

It holds a digest of the recipe and its probe, which shows whether somebody has edited them since.
"""

from harness.base.model.ruling import PROBE_FROM_REPORT
from harness.base.model.values import digest

from .load import Recipe


def _normalised_hex(content: bytes) -> str:
    # git may change line endings on checkout, and that does not count as an edit.
    return content.replace(b"\r\n", b"\n").hex()


def add_seal(text: bytes, probe: bytes) -> bytes:
    """Return a recipe's text with the seal as its first line."""
    checksum = digest(_normalised_hex(text), _normalised_hex(probe))[:8]
    # Saved recipes are compared with this line, so any change to its words makes them all count as edited.
    seal = f"# Drafted by repro-harness ({checksum}). Edit this or its probe, and `triage` leaves both alone.\n"
    return seal.encode() + text


def is_unedited_draft(recipe: Recipe) -> bool:
    """Say whether the harness drafted a recipe, and nobody has edited it or its probe."""
    text = recipe.text.replace(b"\r\n", b"\n")
    after_first_line = text.partition(b"\n")[2]
    return text == add_seal(after_first_line, probe=recipe.files[recipe.spec.probe.file])


def may_be_redrafted(recipe: Recipe) -> bool:
    """Say whether a recipe is only the harness's interpretation of a report, so that it may be drafted again."""
    return is_unedited_draft(recipe) and not recipe.spec.supplied


def probe_digest(recipe: Recipe) -> str:
    """Return a digest of what a recipe runs and looks for. A ruling expires when this changes."""
    if may_be_redrafted(recipe) and not recipe.spec.written_by:
        return PROBE_FROM_REPORT
    judged_keys = recipe.spec.model_dump(include={"symptom", "expected"}, exclude_defaults=True)
    contents = sorted(_normalised_hex(content) for content in recipe.files.values())
    return digest(judged_keys, contents)[:16]
