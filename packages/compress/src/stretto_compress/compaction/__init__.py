"""Keeping conversations and tool loops inside a model's window."""
