"""One module per node executable."""
