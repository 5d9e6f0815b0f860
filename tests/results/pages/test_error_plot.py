from harness.base.model.training import ErrorCurve, StepError
from harness.results.pages.error_plot import error_plot


def test_every_error_is_inside_the_plot_and_on_its_side_of_the_tolerance():
    steps = tuple(StepError(step=step, weights=error) for step, error in enumerate((0, 1e-4, 0.5, 1e9), 1))
    plot = error_plot(ErrorCurve(steps=steps, tolerance=1e-3))
    (line,) = plot.lines
    assert all(0 < point.x < 100 and 0 < point.y < 100 for point in line.points)
    assert [point.y < plot.tolerance_y for point in line.points] == [False, False, True, True]
