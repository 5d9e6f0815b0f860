"""The exact content that a recipe's inputs are pinned to. No URL is stored."""

from dataclasses import field
from typing import Annotated, Any

from pydantic import Field

from .values import value

# A SHA-1 or a SHA-256.
Hex = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


@value
class InputFile:
    """One file of an input."""

    path: str
    size: int | None = None
    oid: Hex | None = None
    """The Hub's id for its content: git's hash or, for a large file, its SHA-256."""
    sha256: Hex | None = None
    """None until a probe has asked for the file and it has been fetched."""


@value
class Pin:
    """One input of a recipe, a Hub repository or a single file, fixed to one version."""

    key: Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
    """A digest that identifies the input's line in the recipe."""
    commit: Hex
    """A repository's commit, or a file's SHA-256. For a stand-in, it is a digest of its files."""
    source_commit: Hex | None = None
    """For a stand-in, the commit from which its configuration and tokenizer were taken."""
    files: tuple[InputFile, ...]
    content_type: Annotated[str, Field(pattern=r"^[ -~]*$")] = ""
    card: dict[str, Any] = field(default_factory=dict)
    """The Hub's metadata about the repository, as far as clients read it."""

    @property
    def fetched(self) -> tuple[InputFile, ...]:
        return tuple(file for file in self.files if file.sha256)


@value
class PinFile:
    """The content of locks/inputs.json."""

    format: int = 1
    inputs: tuple[Pin, ...] = ()
