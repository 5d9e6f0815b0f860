"""Distinguish what a program printed from the source lines that its tracebacks and warnings quote."""

from __future__ import annotations

# How many characters of output may lie between a file's name and a line that is quoted from it.
CONTEXT_LENGTH = 4096
# How many lines of source may lie between the line number that is shown and a quoted line.
_MAX_STATEMENT_LINES = 30
_MAX_LOCATIONS = 3
# The frame of code that has no file, at the very end of the text: File "<string>", line 1, in <module>
_FRAME_WITHOUT_FILE = r'File "<.*>", line \d+.*\n\Z'
_LOCATION = (
    # In a traceback: File "/work/bug.py", line 3
    r'(?m)[Ff]ile "?([^"\n]+?)"?, line (\d+)'
    # In a warning: /work/bug.py:3: UserWarning
    r"|^\s*(\S[^:\n]*):(\d+): "
)


def _is_in_statement(text: str, *, path: str, first_line: int) -> bool:
    """Return whether a text is one of the lines of the statement at that place in a Python file."""
    import linecache

    if not text or not path.endswith(".py"):
        return False
    for number in range(first_line, first_line + _MAX_STATEMENT_LINES):
        # Only a part of the line may have arrived so far.
        if linecache.getline(path, number).strip().startswith(text):
            return True
    return False


def is_quoted_source(output: str, position: int) -> bool:
    """Return whether the line at this position is source code, indented below its file name and line number."""
    line_start = output.rfind("\n", 0, position) + 1
    if not output.startswith((" ", "\t"), line_start):
        return False
    import re

    line_end = output.find("\n", position)
    if line_end < 0:
        line_end = len(output)
    # In the traceback of an exception group, each line starts with "|".
    line = output[line_start:line_end].lstrip(" \t|").strip()
    text_above = output[max(0, line_start - CONTEXT_LENGTH) : line_start]
    # Code that has no file, as with `python -c`, is quoted directly below its frame.
    if re.search(_FRAME_WITHOUT_FILE, text_above):
        return True
    locations = re.findall(_LOCATION, text_above)
    for traceback_path, traceback_line, warning_path, warning_line in locations[-_MAX_LOCATIONS:]:
        path = traceback_path or warning_path
        if _is_in_statement(line, path=path, first_line=int(traceback_line or warning_line)):
            return True
    return False
