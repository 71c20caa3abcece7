"""Answers to a racer's questions: a fair comparison, a search, and a coach."""
