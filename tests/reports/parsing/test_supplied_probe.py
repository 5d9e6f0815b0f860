import pytest

from harness import InputError
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import report_from_text
from harness.reports.parsing.supplied_probe import SuppliedProbe


@pytest.mark.parametrize(
    ("text", "message"), [("a = 1\nf(1 2)", r"mine\.py:2: this is not Python"), ("", "0 statements")]
)
def test_a_probe_that_cannot_run_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        SuppliedProbe("mine.py", text).interpretation()


def test_a_probe_gets_the_usual_imports_and_the_reports_launcher():
    parsed = parse(report_from_text("issue", "issue.md", "Run `torchrun --nproc_per_node 3 train.py`."))
    interpretation = SuppliedProbe("probes/mine.py", "np.zeros(1)").framed(parsed, "widget")
    assert interpretation.source == "import numpy as np\nnp.zeros(1)\n"
    assert (interpretation.launcher, interpretation.supplied_probe_name) == ("torchrun:2", "mine.py")
