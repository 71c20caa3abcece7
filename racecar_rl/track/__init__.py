"""Track geometry and track files."""
