import json
import os

from harness.inside.watchers import test_results


def test_a_failure_that_quotes_a_file_name_which_is_not_utf_8_is_logged_as_valid_text(tmp_path, monkeypatch):
    attachment = tmp_path / "attachment"
    monkeypatch.setattr(test_results, "ATTACHMENT", str(attachment))
    name = os.fsdecode(b"gr\xfcn.png")
    test_results.ResultLog(None).write_failure("test_icons", f"OSError: {name} is empty")
    assert json.loads(attachment.read_text())["text"] == "OSError: gr\\udcfcn.png is empty"
