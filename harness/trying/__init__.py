"""What `repro try` does with a report's readings: it runs them, and lets the runs decide what the report means."""
