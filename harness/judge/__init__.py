"""From observations to verdicts, and from verdicts to claims. Pure."""
