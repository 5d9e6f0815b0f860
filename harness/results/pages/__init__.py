"""Tables, notes and pages. Each is a pure function of records and locks, so the same records give the same bytes."""
