"""What a number of runs can and cannot show, at 95% confidence."""

import math

from harness.base.text import count

_Z_SCORE = 1.96
_SIGNIFICANCE = 0.05
# The clean side of a boundary gets this many runs. Next to a flaky bug it gets more, up to the second number.
CONFIRMING_RUNS = 10
MOST_CONFIRMING_RUNS = 200


def wilson_interval(shown: int, total: int) -> tuple[float, float]:
    """Return Wilson's score interval for the rate of a symptom that showed in `shown` runs of `total`."""
    rate = shown / total
    spread = _Z_SCORE * _Z_SCORE / total
    half_width = _Z_SCORE * math.sqrt(rate * (1 - rate) / total + spread / (4 * total))
    low = (rate + spread / 2 - half_width) / (1 + spread)
    high = (rate + spread / 2 + half_width) / (1 + spread)
    return max(0.0, low), min(1.0, high)


def lowest_rate_ruled_out(clean: int) -> float:
    """Return the lowest rate at which a bug would almost surely have shown in this many runs."""
    return float(1 - _SIGNIFICANCE ** (1 / clean))


def runs_to_rule_out(shown: int, total: int) -> int:
    """Return how many clean runs it takes to believe that a symptom seen `shown` times in `total` is gone."""
    if shown == total:
        return 1
    lowest_rate, _ = wilson_interval(max(shown, 1), total)
    return math.ceil(math.log(_SIGNIFICANCE) / math.log(1 - lowest_rate))


def describe_clean_runs(clean: int) -> str:
    """Say how rare a bug this many clean runs can rule out."""
    rate = math.ceil(lowest_rate_ruled_out(clean) * 100)
    verb = "rules" if clean == 1 else "rule"
    return f"{count(clean, 'clean run')} {verb} out only a bug that shows in {rate}% of runs or more (95% confidence)"


def describe_rate(shown: int, total: int) -> str:
    low, high = wilson_interval(shown, total)
    return f"shown in {shown} of {total} runs: {shown / total:.0%} (95% interval {low:.0%} to {high:.0%})"
