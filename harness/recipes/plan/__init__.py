"""The cells and runs that a recipe asks for. Nothing is fetched here: the caller passes in the releases."""

from .cells import baseline_cell, can_still_run, matrix_cells, newest_version, prepare_cell
from .fingerprints import fingerprint
from .recipe_plan import Plan, find_release, named_packages
from .trials import (
    baseline_trial,
    control_trials,
    lock_request,
    prepare_trial,
    sandbox_for,
    sandbox_within,
    service_launches,
    trial_for,
)

__all__ = [
    "Plan",
    "baseline_cell",
    "baseline_trial",
    "can_still_run",
    "control_trials",
    "find_release",
    "fingerprint",
    "lock_request",
    "matrix_cells",
    "named_packages",
    "newest_version",
    "prepare_cell",
    "prepare_trial",
    "sandbox_for",
    "sandbox_within",
    "service_launches",
    "trial_for",
]
