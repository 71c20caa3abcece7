"""A pool of long-lived workers. It knows nothing of cars."""
