"""Typed components that agents show to people."""
