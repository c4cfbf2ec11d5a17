"""The errors of budgets, besides the shared `BudgetExceededError`."""

from stretto_protocols import Halt


class BudgetStoreError(Halt):
    """The database of a daily budget cannot be used, so the cap cannot be enforced."""

    code = "budget_store"
