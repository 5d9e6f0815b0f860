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
from harness.containers.executors.cluster import ClusterExecutor
from harness.containers.executors.job import Job, JobResult, recipe_step
from harness.pipeline.matrix import run_matrix
from harness.pipeline.runner import open_results_runner, open_runner
from harness.pipeline.session import Session
from harness.recipes import Recipe, load_recipe, plan

from .bench import ROOT, BenchmarkContext, Row, numbered, seconds_row
from .light import light_recipe

CELLS = 2000
THREADS = 200
JOB_SECONDS = 2.0
# Three runs of the two-rank probe on one worker's core.
REAL_CELL_SECONDS = 20


def simulated_job(result: JobResult, call: object, job: Job) -> JobResult:
    time.sleep(JOB_SECONDS)
    return result


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
    return port


def _start_dask(stack: ExitStack, *arguments: str) -> psutil.Process:
    loopback_only = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", *arguments, *loopback_only]
    process = stack.enter_context(subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL))
    stack.callback(process.kill)
    return psutil.Process(process.pid)


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def _run_one_real_job(context: BenchmarkContext, recipe: Recipe) -> JobResult:
    with Session(Options(results=context.results)) as session:
        runner = open_runner(session, recipe, session.folder_of(recipe))
        cell = runner.plan.cells[0]
        trial = plan.trial_for(recipe, cell)
        step = recipe_step(recipe, cell, trial, runner.lock(cell), plan.sandbox_for(recipe, cell, trial))
        return session.local.run(Job(steps=(step,) * runner.runs, files=recipe.files))


def measure(context: BenchmarkContext) -> Iterator[Row]:
    recipe = load_recipe(light_recipe(context, "simulation", releases=1, env={"N": numbered(CELLS)}))
    port = _free_port()
    real_result = _run_one_real_job(context, recipe)
    with ExitStack() as stack, Session(Options(results=context.results)) as session:
        scheduler = _start_dask(stack, "scheduler", f"--port={port}")
        _start_dask(stack, "worker", f"127.0.0.1:{port}", f"--nthreads={THREADS}", "--no-nanny")
        cluster = ClusterExecutor(f"127.0.0.1:{port}", "auto", None, Progress(), 60)
        cluster.task = partial(simulated_job, real_result)
        session.executor = cluster

        start = time.perf_counter()
        coordinator_start = time.process_time()
        scheduler_start = _cpu_seconds(scheduler)
        with open_results_runner(session, recipe) as runner:
            entries = run_matrix(runner)
        seconds = time.perf_counter() - start
        coordinator_per_cell = (time.process_time() - coordinator_start) / CELLS
        scheduler_per_cell = (_cpu_seconds(scheduler) - scheduler_start) / CELLS

    if [entry.verdict for entry in entries] != ["not-reproduced"] * CELLS:
        sys.exit(f"the simulation lost cells: {runner.infrastructure_errors[:1]}")
    yield seconds_row(f"simulation: {CELLS} jobs of {JOB_SECONDS:g} s on {THREADS} threads", seconds)
    yield Row(
        "  processor time per cell: coordinator / scheduler",
        f"{coordinator_per_cell * 1e3:.1f} ms / {scheduler_per_cell * 1e3:.1f} ms",
    )
    yield Row("  threads busy on average", f"{CELLS * JOB_SECONDS / seconds:.0f}")
    workers = REAL_CELL_SECONDS / max(coordinator_per_cell, scheduler_per_cell)
    yield Row(f"  workers it could keep busy at {REAL_CELL_SECONDS} s a cell (extrapolated)", f"{workers:.0f}")
