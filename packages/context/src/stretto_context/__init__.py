"""What agents know: a ledger of context, and long-term memory."""
