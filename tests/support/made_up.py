"""Observations and records that no run produced, for the pure parts."""

from dataclasses import replace

from harness.base.model.observation import ObservedError, Rank, Run
from harness.base.model.record import RULES, Entry, Evidence, Record
from harness.base.model.sandbox import ISOLATION, Sandbox
from harness.base.model.trial import Probe, Trial
from harness.base.model.verdict import Verdict

VERDICTS = {"B": "reproduced", "G": "not-reproduced", "F": "flaky", "?": "other-failure", "-": "untestable"}


def raised(name="ValueError", rank=0, message="the bug", **more):
    seen = ObservedError(type=name, message=message, found=(f"class:{name}",))
    return Rank(rank=rank, outcome="raised", status=1, exceptions=(seen,), **more)


def returned(rank=0, **more):
    return Rank(rank=rank, outcome="returned", status=0, **more)


def run(*ranks, **more):
    return Run(**{"ending": "finished", "expected_ranks": len(ranks), **more}, ranks=ranks)


def evidence(*runs):
    return Evidence(
        lock="none.json",
        base="base",
        base_digest="sha256:0",
        image="sha256:1",
        engine="docker",
        engine_version="1",
        platform="Linux",
        isolation=ISOLATION,
        limits=Sandbox(memory=1 << 30, cpus=1, pids=64, tmp=1 << 20, shm=1 << 20),
        harness="0",
        trial=Trial(probe=Probe(file="bug.py", kind="script"), launcher="python", timeout=1, startup_timeout=1),
        runs=runs,
    )


def entry(version, sign, **more):
    usual = {
        "versions": {"widget": str(version)},
        "python": "3.12",
        "launcher": "python",
        "variant": "cpu",
        "as_of": "release",
        "arch": "x86_64",
        "verdict": Verdict(VERDICTS[sign]),
        "reproduced": {"B": 3, "F": 1}.get(sign, 0),
        "total": 0 if sign == "-" else 3,
        "reason": "no-wheel" if sign == "-" else None,
        "when": "2025-01-01T00:00:00Z",
        "fingerprint": "recipe.lock",
    }
    return Entry(**usual | more)


def record(signs, **more):
    """One sign for each of the releases 1, 2, ...; a dot for one that was not run."""
    cells = tuple(entry(version, sign) for version, sign in enumerate(signs, 1) if sign != ".")
    releases = tuple(str(version) for version in range(1, len(signs) + 1))
    return Record(**{"recipe": "bug", "subject": "widget", "releases": releases, "cells": cells, **more})


def ran(version, results, **more):
    """An entry with its runs: S showed the symptom, C was clean, and F failed otherwise."""
    kinds = {"S": "symptom", "C": "clean", "F": "failed"}
    sign = "F" if {"S", "C"} <= set(results) else {"S": "B", "C": "G"}.get("".join(set(results)), "?")
    proof = replace(evidence(*(run(returned(), result=kinds[one]) for one in results)), rules=RULES)
    return entry(version, sign, **{"reproduced": results.count("S"), "total": len(results), "evidence": proof} | more)
