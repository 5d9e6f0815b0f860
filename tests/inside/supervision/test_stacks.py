from harness.inside.supervision.stacks import of_crashed_rank

DUMP = """\
Fatal Python error: Aborted

Current thread 0x00007f01 (most recent call first):
  File "{script}", line 2 in crash
  File "<frozen importlib._bootstrap>", line 9 in _find_and_load
  File "/opt/repro/probe.py", line 5 in <module>

Extension modules: numpy
"""


def test_a_stack_gains_source_lines_and_loses_addresses_and_our_frames(tmp_path):
    script = tmp_path / "bug.py"
    script.write_text("def crash():\n    os.abort()\n")
    (tmp_path / "stacks").mkdir()
    (tmp_path / "stacks/7").write_text(DUMP.format(script=script))
    (stack,) = of_crashed_rank(str(tmp_path), 7)
    assert stack["text"].splitlines()[2:] == [
        "Current thread (most recent call first):",
        f'  File "{script}", line 2 in crash',
        "    os.abort()",
        '  File "<frozen importlib._bootstrap>", line 9 in _find_and_load',
    ]
    assert stack["importing"]


def test_a_rank_that_dumped_nothing_has_no_stack(tmp_path):
    assert of_crashed_rank(str(tmp_path), 7) == []
