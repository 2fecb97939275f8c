"""The `pregel` command."""
