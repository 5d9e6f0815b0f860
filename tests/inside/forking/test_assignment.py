import itertools

import pytest

from harness.inside.forking import assignment
from harness.inside.forking.registry import ServerInfo

IMPORTS = ["torch", "widget"]


def server(seed, position=(0, 0), **changes):
    fields = {"key": "key", "imports": IMPORTS, "variables_read": {}, "random_states": {}, "launcher": None}
    return ServerInfo(hash_seed=seed, position=position, **fields | changes)


def choose(servers, rank_count=1, run_count=1, earlier_runs=()):
    return assignment.for_ranks(
        servers, key="key", imports=IMPORTS, rank_count=rank_count, run_count=run_count, earlier_runs=earlier_runs
    )


def simulate(rank_count, run_count, *, launcher_serves):
    """Return each run's hash seeds, and how many ranks had to start normally."""
    new_seeds = map(str, itertools.count())
    launcher = server("L", (0, rank_count), launcher="torchrun", imports=["torch" if launcher_serves else "other"])
    servers = []
    runs = []
    for number in range(run_count):
        seeds = []
        for rank, chosen in enumerate(choose(servers, rank_count, run_count, runs)):
            seeds.append(chosen.hash_seed if chosen else next(new_seeds))
            if not chosen:
                servers.append(server(seeds[-1], (number, rank)))
        runs.append(seeds)
        servers = assignment.to_keep(servers if number else [*servers, launcher], rank_count)
    return runs, int(next(new_seeds))


@pytest.mark.parametrize("launcher_serves", [True, False])
@pytest.mark.parametrize(("rank_count", "run_count"), list(itertools.product([1, 2, 3, 8], [1, 3, 4, 10, 30])))
def test_no_rank_repeats_a_seed_and_no_run_shares_one(rank_count, run_count, launcher_serves):
    runs, normal_starts = simulate(rank_count, run_count, launcher_serves=launcher_serves)
    assert all(len(set(seeds)) == len(seeds) for seeds in (*runs, *zip(*runs, strict=True)))
    assert normal_starts < run_count + rank_count


@pytest.mark.parametrize(
    ("rank_count", "launcher_serves", "normal_starts"), [(1, True, 2), (2, True, 2), (2, False, 3), (8, True, 8)]
)
def test_three_runs_need_no_more_servers_than_runs_or_ranks(rank_count, launcher_serves, normal_starts):
    assert simulate(rank_count, 3, launcher_serves=launcher_serves)[1] == normal_starts


@pytest.mark.parametrize(
    "changes", [{"key": "other"}, {"imports": ["widget", "torch"]}, {"imports": ["torch", "widget", "numpy"]}]
)
def test_a_server_with_other_imports_or_files_is_not_used(changes):
    assert choose([server("1", **changes)]) == [None]


def test_the_server_that_has_imported_most_is_used():
    deep = server("1")
    assert choose([deep, server("1", imports=["torch"])]) == [deep]


def test_only_equal_random_states_in_independent_processes_show_a_seeded_import():
    first = server("1", random_states={"numpy": "a"})
    assert assignment.has_seeded_import([first, server("2", random_states={"numpy": "a"})])
    assert not assignment.has_seeded_import([first, server("1", random_states={"numpy": "a"})])
    assert not assignment.has_seeded_import([first, server("2", random_states={"numpy": "b"})])
