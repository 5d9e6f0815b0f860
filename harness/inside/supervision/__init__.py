"""The first process of a run: it starts the launcher, keeps the deadline, and gathers what the ranks did."""
