"""Token and cost budgets that hold under concurrency."""
