"""The `zlgate` command, one module a subcommand."""
