"""The subcommands. Each defers its heavy imports until it runs."""
