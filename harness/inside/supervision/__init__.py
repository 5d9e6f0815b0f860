"""The first process of a run. It starts the launcher, enforces the deadline, and gathers what the ranks did."""
