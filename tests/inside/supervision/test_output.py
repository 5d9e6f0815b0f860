import os

import pytest

from harness.inside.events import START_MARK
from harness.inside.supervision.output import OutputPipe


@pytest.fixture
def pipe_after(tmp_path):
    def build(*chunks, **options):
        pipe = OutputPipe(str(tmp_path / "pipe"), ["WRONG é"], **options)
        for chunk in chunks:
            os.write(pipe.descriptor, chunk)
            pipe.read()
        os.close(pipe.descriptor)
        return pipe

    return build


def test_output_from_before_the_start_is_kept_but_not_searched(pipe_after):
    pipe = pipe_after("WRONG é".encode(), b" and" + START_MARK + b" fine")
    assert pipe.text() == "WRONG é and fine"
    assert pipe.found_needles == set()


def test_a_needle_is_found_across_chunks_that_split_a_character(pipe_after):
    assert pipe_after(START_MARK + b"WRO", b"NG \xc3", b"\xa9").found_needles == {"WRONG é"}


def test_the_middle_of_a_long_output_is_searched_but_not_kept(pipe_after):
    pipe = pipe_after(START_MARK + b"he", "ad WRONG é t".encode(), b"ail", kept_bytes=4)
    assert pipe.text() == "head\n[... 10 bytes left out ...]\ntail"
    assert pipe.found_needles == {"WRONG é"}


@pytest.mark.parametrize(
    ("output", "is_found"),
    [
        ('  File "{path}", line 1, in <module>\n    print("WRONG é")\n', False),
        ('{path}:2: UserWarning: old\n  print("WRONG é")\n', False),
        ('  |   File "{path}", line 2, in <module>\n  |     print("WRONG é")\n', False),
        ('  File "<string>", line 1, in <module>\n    print("WRONG é")\n', False),
        ('  File "{path}", line 2, in <module>\n    print("WRONG é', False),
        ('  File "{path}", line 3, in <module>\n    print("WRONG é")\n', True),
        ('  File "{path}", line 1, in <module>\n    WRONG é\n', True),
        ('  File "{path}", line 2, in <module>\nprint("WRONG é")\n', True),
    ],
)
def test_a_needle_in_quoted_source_does_not_count(pipe_after, tmp_path, output, is_found):
    script = tmp_path / "bug.py"
    script.write_text('if True:\n    print("WRONG é")\npass\n', "utf-8")
    pipe = pipe_after(START_MARK + output.format(path=script).encode())
    assert bool(pipe.found_needles) is is_found
