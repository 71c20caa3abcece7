"""The Simulator interface, and the built-in simulator behind it."""
