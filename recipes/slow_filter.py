"""Keep every second row of a small table."""

import datasets

datasets.disable_progress_bars()
TABLE = datasets.Dataset.from_dict({"number": range(5000), "word": ["row"] * 5000})


def keep_even_rows():
    assert len(TABLE.filter(lambda row: row["number"] % 2 == 0)) == 2500


def in_batches():
    assert len(TABLE.filter(lambda rows: [number % 2 == 0 for number in rows["number"]], batched=True)) == 2500
