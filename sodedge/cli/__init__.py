"""The `sodedge` command, one file for each subcommand."""
