"""A simulation: a real Dask scheduler and the real pipeline, with jobs that sleep and return one real job's result."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import psutil

from harness import Options, Progress
from harness.containers.executors.cluster import Cluster
from harness.containers.executors.job import Job, JobResult, run_step
from harness.pipeline.matrix import run_matrix
from harness.pipeline.runner import open_runner, working_on
from harness.pipeline.session import Session
from harness.recipes import load_recipe, plan

from .bench import ROOT, Bench, Row
from .light import light_recipe

CELLS, THREADS, SLEEP = 2000, 200, 2.0
# Three runs of the two-rank probe on one worker's core.
REAL_CELL_SECONDS = 20


def stand_in(result: JobResult, call: object, job: Job) -> JobResult:
    time.sleep(SLEEP)
    return result


def _dask(stack: ExitStack, *words: str) -> psutil.Process:
    command = [
        sys.executable,
        "-m",
        "dask",
        *words,
        "--host=127.0.0.1",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
    ]
    process = stack.enter_context(subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL))
    stack.callback(process.kill)
    return psutil.Process(process.pid)


def measure(bench: Bench) -> Iterator[Row]:
    recipe = load_recipe(light_recipe(bench, "simulation", 1, env={"N": list(map(str, range(CELLS)))}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Session(Options(results=bench.results)) as session:
        real_runner = open_runner(session, recipe, session.folder_of(recipe))
        cell = real_runner.plan.cells[0]
        trial = plan.trial(recipe, cell)
        step = run_step(recipe, trial, real_runner.lock(cell), plan.sandbox(recipe, cell, trial))
        real = session.local.run(Job(steps=(step,) * real_runner.runs, files=recipe.files))
    with ExitStack() as stack, Session(Options(results=bench.results)) as session:
        scheduler = _dask(stack, "scheduler", f"--port={port}")
        _dask(stack, "worker", f"127.0.0.1:{port}", f"--nthreads={THREADS}", "--no-nanny")
        session.executor = cluster = Cluster(f"127.0.0.1:{port}", "auto", None, Progress(), 60)
        cluster.task = partial(stand_in, real)
        began, used, idle = time.perf_counter(), time.process_time(), sum(scheduler.cpu_times()[:2])
        with working_on(session, recipe) as runner:
            entries = run_matrix(runner)
        seconds, cost = time.perf_counter() - began, (time.process_time() - used) / CELLS
        scheduling = (sum(scheduler.cpu_times()[:2]) - idle) / CELLS
    if [entry.verdict for entry in entries] != ["not-reproduced"] * CELLS:
        sys.exit(f"the simulation lost cells: {runner.troubles[:1]}")
    yield Row(f"simulation: {CELLS} jobs of {SLEEP:g} s on {THREADS} threads", f"{seconds:.1f} s")
    yield Row("  processor time per cell: coordinator / scheduler", f"{cost * 1e3:.1f} ms / {scheduling * 1e3:.1f} ms")
    yield Row("  threads busy on average", f"{CELLS * SLEEP / seconds:.0f}")
    busy = REAL_CELL_SECONDS / max(cost, scheduling)
    yield Row(f"  workers it could keep busy at {REAL_CELL_SECONDS} s a cell (extrapolated)", f"{busy:.0f}")
