"""report.html: the human-readable results of a compile."""
