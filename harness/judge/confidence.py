"""What a number of runs can and cannot show, at 95% confidence."""

import math

from harness.base.text import count

_Z = 1.96
_DOUBT = 0.05
CONFIRMING_RUNS = 10
MOST_CONFIRMING_RUNS = 200


def interval(shown: int, total: int) -> tuple[float, float]:
    """Return wilson's score interval for the rate of a symptom."""
    rate, spread = shown / total, _Z * _Z / total
    half = _Z * math.sqrt(rate * (1 - rate) / total + spread / (4 * total))
    return max(0.0, (rate + spread / 2 - half) / (1 + spread)), min(1.0, (rate + spread / 2 + half) / (1 + spread))


def ruled_out(clean: int) -> float:
    """Return the lowest rate that would hardly have left this many runs clean."""
    return float(1 - _DOUBT ** (1 / clean))


def runs_to_rule_out(shown: int, total: int) -> int:
    """Say how many clean runs it takes to believe that a symptom seen `shown` times in `total` is gone."""
    return 1 if shown == total else math.ceil(math.log(_DOUBT) / math.log(1 - interval(max(shown, 1), total)[0]))


def clean_sentence(clean: int) -> str:
    rate = math.ceil(ruled_out(clean) * 100)
    verb = "rules" if clean == 1 else "rule"
    return f"{count(clean, 'clean run')} {verb} out only a bug that shows in {rate}% of runs or more (95% confidence)"


def rate_sentence(shown: int, total: int) -> str:
    low, high = interval(shown, total)
    return f"shown in {shown} of {total} runs: {shown / total:.0%} (95% interval {low:.0%} to {high:.0%})"
