"""The one ranking behind every store."""
