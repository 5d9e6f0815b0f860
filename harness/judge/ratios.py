"""From pairs of measurements to a ratio with an interval. It assumes nothing of how the noise is distributed."""

import math
import statistics
from collections.abc import Sequence
from itertools import accumulate

from harness.base.model.record import Ratio

# Six pairs give an interval of 97%, their whole range. More give one of 99%, since they are looked at repeatedly.
_DOUBT = 0.01
# Less memory than this is lost in what an interpreter takes and frees by itself.
LEAST_MEMORY = 1 << 20


def _outliers(pairs: int) -> int:
    """Say how many ratios at each end the interval for their median can leave out, by the sign test."""
    tails = accumulate(math.comb(pairs, below) / 2**pairs for below in range(pairs // 2))
    return max(0, sum(2 * tail <= _DOUBT for tail in tails) - 1)


def ratio_of(pairs: Sequence[tuple[float, float]]) -> Ratio:
    """Return the median ratio and its interval. Each pair is the cell's figure and the baseline's."""
    ratios, skipped = sorted(ours / theirs for ours, theirs in pairs), _outliers(len(pairs))
    median, low, high = (round(one, 3) for one in (statistics.median(ratios), ratios[skipped], ratios[-1 - skipped]))
    return Ratio(median=median, low=low, high=high)


def in_words(ratio: Ratio) -> str:
    digits = 2 if ratio.median < 10 else 1 if ratio.median < 100 else 0
    return f"{ratio.median:.{digits}f}x ({ratio.low:.{digits}f} to {ratio.high:.{digits}f})"
