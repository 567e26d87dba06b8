"""The dashboard and the metrics: a thin surface over launch and the queries in evidence."""
