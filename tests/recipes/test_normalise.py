import pytest

from harness.base.model.trial import Probe
from harness.recipes import normalise


@pytest.mark.parametrize(
    ("read", "typed", "expected"),
    [
        (normalise.package, " Foo_Bar [ B, a,b ]", "foo-bar[a,b]"),
        (normalise.versions, "LATEST", "latest"),
        (normalise.versions, "1.*", "==1.*"),
        (normalise.versions, ">= 1.2", ">=1.2"),
        (normalise.python, "Python 3.11.2", "3.11.2"),
        (normalise.python, "py3.13t", "3.13t"),
        (normalise.python, "Auto", "auto"),
        (normalise.system_package, "FFmpeg >= 6.1", "ffmpeg>=6.1"),
        (normalise.launcher, "Accelerate: 064", "accelerate:64"),
        (normalise.variant, "CUDA", "cuda"),
        (normalise.as_of, "20240331", "2024-03-31"),
        (normalise.signal, "11", "SIGSEGV"),
        (normalise.signal, "abrt", "SIGABRT"),
        (normalise.path, ".\\data\\a.csv", "data/a.csv"),
        (normalise.service, "PostgreSQL", "postgres"),
        (normalise.hub_name, " datasets/team/set ", "datasets/team/set"),
        (normalise.revision, "refs/pr/1", "refs/pr/1"),
        (normalise.url, "https://example.invalid/a?b=1#part", "https://example.invalid/a?b=1"),
        (normalise.probe, "a.py", Probe(file="a.py", kind="script")),
        (normalise.probe, "a.py : run", Probe(file="a.py", kind="function", name="run")),
        (normalise.probe, "a.py::TestA::test_b[1]", Probe(file="a.py", kind="test", name="TestA::test_b[1]")),
        (normalise.probe, "./a.sh", Probe(file="a.sh", kind="shell")),
    ],
)
def test_a_value_gets_its_normal_form(read, typed, expected):
    assert read(typed) == expected


@pytest.mark.parametrize(
    ("read", "typed", "message"),
    [
        (normalise.versions, "1.0, 1.1", "several versions go in a list"),
        (normalise.versions, ",", "is not a version"),
        (normalise.python, "3.6", "from 3.7 on"),
        (normalise.python, "3.12t", "from 3.7 on"),
        (normalise.system_package, "python=3.9", "`python`"),
        (normalise.system_package, "a; b", "not a conda-forge package"),
        (normalise.launcher, "torchrun", "use python, torchrun:N, accelerate:N or deepspeed:N"),
        (normalise.launcher, "python:2", "is not a launcher"),
        (normalise.launcher, "torchrun:0", "1 to 64 ranks"),
        (normalise.launcher, "torchrun:65", "1 to 64 ranks"),
        (normalise.variant, "tpu", "use cpu, cuda or cuda-sim"),
        (normalise.as_of, "2024-02-30", "a date such as"),
        (normalise.signal, "32", "is not a signal"),
        (normalise.class_name, "KeyError: x", '"message"'),
        (normalise.pattern, "(", "not a regular expression"),
        (normalise.path, "a/../../b", "outside the recipe's folder"),
        (normalise.path, "~/b", "outside the recipe's folder"),
        (normalise.path, "C:\\b", "outside the recipe's folder"),
        (normalise.path, "-rf", "starts with a dash"),
        (normalise.probe, "a.py:not a name", "is not a probe"),
        (normalise.service, "mysql", "is not redis or postgres"),
        (normalise.hub_name, "team/a..b", "is not a name on the Hub"),
        (normalise.revision, "a/../b", "is not a branch"),
        (normalise.url, "file:///a", "not an http or https address"),
        (normalise.url, "http://example.invalid:0/", "not an http or https address"),
        (normalise.url, "https://user:secret@example.invalid/", "password"),
        (normalise.lines, "...\n \n", "no line to look for"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(read, typed, message):
    with pytest.raises(ValueError, match=message):
        read(typed)
