"""The subcommands of `plait`, each a module with a `run`. `plait.cli` parses their arguments."""
