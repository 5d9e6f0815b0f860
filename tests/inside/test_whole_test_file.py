"""The probe `FILE::*`, which runs every test of a file."""


def test_a_later_test_shows_the_bug_after_an_earlier_one_has_passed(lab):
    lab.index.publish_pytest()
    source = "import widget\ndef test_import(): pass\ndef test_work(): widget.work()\n"
    assert lab.cell(source, probe="bug.py::*").verdict == "reproduced"
