"""Tell what a program printed from the source lines that its tracebacks and warnings quote."""

from __future__ import annotations

# How far above a quoted line its file's name may stand, in bytes of output and in lines of source.
CONTEXT = 4096
_LONGEST_STATEMENT = 30


def is_quoted(output: str, position: int) -> bool:
    """Say whether the line that holds this position is source, indented below the name of its file and its number."""
    start, end = output.rfind("\n", 0, position) + 1, output.find("\n", position)
    if output[start : start + 1] not in (" ", "\t"):
        return False
    import linecache
    import re

    line = output[start : end if end >= 0 else None].lstrip(" \t|").strip()
    above = output[max(0, start - CONTEXT) : start]
    # Code that has no file, as with `python -c`, is quoted right below its frame.
    if re.search(r'File "<.*>", line \d+.*\n\Z', above):
        return True
    places = re.findall(r'(?m)[Ff]ile "?([^"\n]+?)"?, line (\d+)|^\s*(\S[^:\n]*):(\d+): ', above)
    for place in places[-3:]:
        path, first = place[0] or place[2], int(place[1] or place[3])
        for number in range(first, first + _LONGEST_STATEMENT) if path.endswith(".py") else ():
            # The line may have arrived only in part.
            if line and linecache.getline(path, number).strip().startswith(line):
                return True
    return False
