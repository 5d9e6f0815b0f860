from support.made_up import entry

from harness.cli.display import LogProgress


def finish(progress, *versions):
    progress.planned(len(versions))
    for version in versions:
        progress.finished(entry(version, "B"))


def line_starts(capsys):
    return [line.partition(",")[0] for line in capsys.readouterr().err.splitlines()]


def test_the_total_stays_the_same_when_a_search_plans_more_cells(capsys):
    progress = LogProgress()
    finish(progress, "1.0", "2.0")
    finish(progress, "1.5")
    assert line_starts(capsys) == ["[1/2] widget 1.0", "[2/2] widget 2.0", "widget 1.5"]


def test_the_total_stays_the_same_when_a_cell_needs_no_run(capsys):
    progress = LogProgress()
    progress.planned(3)
    progress.finished(entry("1.0", "B"))
    progress.finished(None)
    progress.finished(entry("3.0", "B"))
    assert line_starts(capsys) == ["[1/3] widget 1.0", "[3/3] widget 3.0"]


def test_the_bar_never_goes_back_when_a_search_plans_more():
    progress = LogProgress()
    fractions = []
    for batch_size in (1, 30, 2):
        progress.planned(batch_size)
        for _ in range(batch_size):
            progress.finished(None)
            fractions.append(progress.fraction_done)
    assert fractions == sorted(fractions)
    assert fractions[-1] < 1


def test_a_notice_is_printed_once_and_cannot_steer_the_terminal(capsys):
    progress = LogProgress()
    progress.notice("Running \x1b[2J.")
    progress.notice("Running \x1b[2J.")
    assert capsys.readouterr().err == "Running \\x1b[2J.\n"
