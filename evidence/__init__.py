"""What is on disk: record shapes, logs, leases, and the queries that every surface shares."""
