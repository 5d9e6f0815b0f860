"""From a report to its readings and a draft recipe. Nothing here runs anything; `trying` does."""
