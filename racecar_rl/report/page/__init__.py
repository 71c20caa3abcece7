"""The report: what a run's traces show, as one HTML file."""
