"""From pairs of measurements to a ratio with an interval. It assumes nothing about how the noise is distributed."""

import math
import statistics
from collections.abc import Sequence
from itertools import accumulate

from harness.base.model.record import Ratio

# Six pairs give an interval of 97%, their whole range. More give one of 99%, since they are looked at repeatedly.
_SIGNIFICANCE = 0.01
_STORED_DIGITS = 3


def _outliers_allowed(pairs: int) -> int:
    """Return how many ratios at each end the interval for their median can leave out, by the sign test."""
    # The chance that at most 0, 1, 2, ... of the ratios lie below the true median.
    tail_chances = accumulate(math.comb(pairs, below) / 2**pairs for below in range(pairs // 2))
    unlikely_tails = sum(2 * chance <= _SIGNIFICANCE for chance in tail_chances)
    return max(0, unlikely_tails - 1)


def ratio_of(pairs: Sequence[tuple[float, float]]) -> Ratio:
    """Return the median ratio and its interval. Each pair is the cell's measurement and the baseline's."""
    ratios = sorted(measured / baseline for measured, baseline in pairs)
    outliers = _outliers_allowed(len(pairs))
    return Ratio(
        median=round(statistics.median(ratios), _STORED_DIGITS),
        low=round(ratios[outliers], _STORED_DIGITS),
        high=round(ratios[-1 - outliers], _STORED_DIGITS),
    )


def format_ratio(ratio: Ratio) -> str:
    """Write a ratio with its interval: "2.10x (1.95 to 2.30)"."""
    if ratio.median < 10:
        digits = 2
    elif ratio.median < 100:
        digits = 1
    else:
        digits = 0
    return f"{ratio.median:.{digits}f}x ({ratio.low:.{digits}f} to {ratio.high:.{digits}f})"
