"""From cells to the record's entries: the session, the steps, and their threads."""
