"""Choose a fork server for the launcher and for each rank, and choose the servers to keep. Pure."""

from __future__ import annotations

from .registry import ServerInfo

# Enough for the usual three runs of one rank.
_MIN_KEPT_SEEDS = 3
# Probes with other imports, as in `shrink`, each leave a server of their own.
_MAX_SERVERS_FOR_ONE_SEED = 3


def has_seeded_import(servers: list[ServerInfo]) -> bool:
    """Say whether an import seeds a random generator. It has done so if two independent processes have the same state.

    A fork is reseeded, which would undo that.
    """
    seed_by_state: dict[tuple[str, str], str] = {}
    for server in servers:
        for library_state in server.random_states.items():
            if seed_by_state.setdefault(library_state, server.hash_seed) != server.hash_seed:
                return True
    return False


def for_launcher(servers: list[ServerInfo], program: str) -> ServerInfo | None:
    """Return the server that has done the most of this launcher's imports."""
    own = [server for server in servers if server.launcher == program]
    return max(own, key=lambda server: len(server.imports), default=None)


def _usable_for_ranks(servers: list[ServerInfo], key: str, imports: list[str]) -> list[ServerInfo]:
    """Return, for each hash seed, the server that has done the most of the probe's imports and no others."""
    best_by_seed = {}
    for server in sorted(servers, key=lambda server: len(server.imports)):
        if server.key == key and server.imports == imports[: len(server.imports)]:
            best_by_seed[server.hash_seed] = server
    return sorted(best_by_seed.values(), key=lambda server: server.position)


def for_ranks(
    servers: list[ServerInfo],
    *,
    key: str,
    imports: list[str],
    rank_count: int,
    run_count: int,
    earlier_runs: list[list[str]],
) -> list[ServerInfo | None]:
    """Return a server for each rank, or None where it must start normally.

    `earlier_runs` has the ranks' hash seeds in the earlier ones of the cell's `run_count` runs. Each rank takes the
    next server after its last one, so that n runs of r ranks need only max(n, r) servers.
    """
    usable = _usable_for_ranks(servers, key, imports)
    seeds = [server.hash_seed for server in usable]
    # While more servers will be needed anyway, the rank at the end of the list adds one, which all the others can use.
    has_enough = len({*seeds}.union(*earlier_runs)) >= run_count
    chosen: list[ServerInfo | None] = []
    for rank in range(rank_count):
        used_seeds = [run[rank] for run in earlier_runs]
        start = 0
        if used_seeds and used_seeds[-1] in seeds:
            start = seeds.index(used_seeds[-1])
        in_turn = usable[start:]
        if has_enough:
            in_turn += usable[:start]
        free = [server for server in in_turn if server.hash_seed not in used_seeds and server not in chosen]
        chosen.append(free[0] if free else None)
    return chosen


def to_keep(servers: list[ServerInfo], rank_count: int) -> list[ServerInfo]:
    """Return the servers that are worth their memory: the launcher's, and those with the newest hash seeds."""
    kept = [server for server in servers if server.launcher]
    launcher_seeds = {server.hash_seed for server in kept}
    by_seed: dict[str, list[ServerInfo]] = {}
    for server in sorted(servers, key=lambda server: (server.position, server.pid)):
        if not server.launcher:
            by_seed.setdefault(server.hash_seed, []).append(server)
    rank_seeds = [seed for seed in by_seed if seed not in launcher_seeds]
    newest_seeds = rank_seeds[-max(_MIN_KEPT_SEEDS, rank_count) :]
    for seed in (*launcher_seeds, *newest_seeds):
        kept += by_seed.get(seed, [])[-_MAX_SERVERS_FOR_ONE_SEED:]
    return kept
