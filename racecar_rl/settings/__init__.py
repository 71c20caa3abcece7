"""The option declarations, and the readers of DeepRacer's files."""
