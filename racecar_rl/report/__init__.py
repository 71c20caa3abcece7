"""Pages about runs: the report and the dashboard."""
