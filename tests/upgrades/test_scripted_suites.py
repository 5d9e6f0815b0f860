"""`culprit` on a test suite whose runs a double makes up, from the project's files to the answer."""

import json

import pytest
from support.doubles import FakeExecutor

import harness
from harness.base.model.observation import Rank, Run
from harness.base.model.values import to_json
from harness.pipeline.session import Session


class ScriptedSuite(FakeExecutor):
    """`outcomes` takes the version of clock, and returns "passed", "failed" or "hangs" for each test."""

    def __init__(self):
        self.outcomes = None
        self.requests = []

    def run(self, job):
        self.requests += [step.request for step in job.steps]
        return super().run(job)

    def _answer(self, job, step):
        (version,) = [wheel.version for wheel in step.lock.wheels if wheel.name == "clock"]
        events = [("began", "")]
        run = Run(ending="finished", ranks=(Rank(rank=0, outcome="returned", status=0),))
        for test, outcome in self.outcomes(version).items():
            events.append(("started", test))
            if outcome == "hangs":
                run = Run(ending="deadline", ranks=(Rank(rank=0, outcome="running"),))
                break
            events.append((outcome, test))
            if outcome == "failed":
                run = Run(ending="finished", ranks=(Rank(rank=0, outcome="exited", status=1),))
        else:
            events.append(("finished", ""))
        lines = [json.dumps({"event": kind, "test": test, "text": "assert 0", "seconds": 0.1}) for kind, test in events]
        return json.dumps(json.loads(to_json(run)) | {"attachment": "\n".join(lines)}).encode()


@pytest.fixture
def suite(app, monkeypatch):
    suite = ScriptedSuite()
    monkeypatch.setattr(Session, "executor", suite)
    return suite


@pytest.fixture
def culprit(app, index, suite):
    def culprit(good="3.0", bad="3.1", **arguments):
        for version in (good, bad):
            index.publish("clock", version)
        app.write({"before.txt": f"clock=={good}", "after.txt": f"clock=={bad}"})
        options = harness.Options(runs=1)
        return harness.culprit(["python", "suite.py"], options, good="before.txt", bad="after.txt", **arguments)

    return culprit


def blamed(upgrade):
    return [(package.package, package.first_bad) for cause in upgrade.causes for package in cause.packages]


def passes_only_on(passing):
    return lambda version: {"parse": "passed" if version == passing else "failed"}


def test_a_timeout_on_both_sides_is_not_taken_for_a_harmless_upgrade(suite, culprit):
    suite.outcomes = lambda version: {"configure": "passed", "soak": "hangs"}
    upgrade = culprit()
    assert (upgrade.nothing_broke, upgrade.causes) == (False, ())
    assert "did not run to its end" in upgrade.stopped


def test_every_run_gets_the_whole_timeout_however_quick_the_good_side_is(suite, culprit):
    suite.outcomes = passes_only_on("3.0")
    culprit()
    assert {request["timeout"] for request in suite.requests} == {600}


def test_a_test_with_the_version_in_its_name_is_compared_across_the_sides(suite, culprit):
    def outcomes(version):
        outcome = "passed" if version == "3.0" else "failed"
        return {"configure": "passed", "deploy": "failed", f"parse[clock-{version}]": outcome}

    suite.outcomes = outcomes
    assert blamed(culprit()) == [("clock", "3.1")]


def test_a_change_of_only_the_local_version_can_be_blamed(suite, culprit):
    suite.outcomes = passes_only_on("3.0+site.4")
    assert blamed(culprit("3.0+site.4", "3.0+site.5")) == [("clock", "3.0+site.5")]
