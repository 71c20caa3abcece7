"""The racecar command, one module per subcommand."""
