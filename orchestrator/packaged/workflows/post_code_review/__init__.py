"""A review of a finished change, by seven saved children."""
