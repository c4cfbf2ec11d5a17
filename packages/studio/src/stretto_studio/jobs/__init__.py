"""Delivers long work from the outbox to the process that executes it."""
