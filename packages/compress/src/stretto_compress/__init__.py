"""Token and cost budgets that hold under concurrency."""

from stretto_compress.budgets.base import BudgetAlert
from stretto_compress.budgets.cost import CostBudget
from stretto_compress.budgets.errors import BudgetStoreError
from stretto_compress.budgets.tokens import AgentBudget, TokenBudget
from stretto_protocols import BudgetExceededError

__all__ = [
    "AgentBudget",
    "BudgetAlert",
    "BudgetExceededError",
    "BudgetStoreError",
    "CostBudget",
    "TokenBudget",
]
