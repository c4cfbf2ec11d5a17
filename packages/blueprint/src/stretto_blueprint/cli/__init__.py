"""The `stretto-blueprint` command."""
