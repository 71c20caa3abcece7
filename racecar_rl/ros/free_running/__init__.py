"""The simulator running freely, as topics and services that any node can use."""
