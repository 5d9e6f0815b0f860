from harness.base.model.collectives import Call, Collective, Desync
from harness.results.pages.collectives import collective_table


def barrier(number, *ranks):
    return Collective(number=number, calls=tuple(Call(rank=rank, op="barrier", at="a.py:1") for rank in ranks))


def test_the_rows_lead_from_where_the_paths_parted_to_the_disagreement():
    calls = (Call(rank=0, op="barrier", at="a.py:2"), Call(rank=2, op=None))
    desync = Desync(
        number=9, calls=calls, difference="ended", before=(barrier(8, 0, 1, 2),), parted=barrier(1, 0, 1, 2)
    )
    table = collective_table(desync)
    assert [(row.number, row.kind, row.follows_a_gap) for row in table.rows] == [
        (1, "parted", False),
        (8, "agreed", True),
        (9, "disagreed", False),
    ]
    assert table.rows[-1].cells == (("barrier", "a.py:2"), None, ("has ended", ""))
