"""The `fairfundus` command. Subcommands import their dependencies lazily, so that `--help` is fast."""
