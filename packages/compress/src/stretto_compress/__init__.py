"""Spend fewer tokens: budgets, compression, compaction and pruning."""

from stretto_compress.budgets.base import BudgetAlert
from stretto_compress.budgets.cost import CostBudget
from stretto_compress.budgets.errors import BudgetStoreError
from stretto_compress.budgets.tokens import AgentBudget, TokenBudget
from stretto_compress.compaction.compactor import Compactor
from stretto_compress.compressor import CompressionResult, MessageCompressor
from stretto_compress.middleware import CompressedAgent, CompressMiddleware
from stretto_compress.pruners import AgentPruner, ContributionScore, InteractionPruner
from stretto_protocols import BudgetExceededError, Pruning

__all__ = [
    "AgentBudget",
    "AgentPruner",
    "BudgetAlert",
    "BudgetExceededError",
    "BudgetStoreError",
    "Compactor",
    "CompressMiddleware",
    "CompressedAgent",
    "CompressionResult",
    "ContributionScore",
    "CostBudget",
    "InteractionPruner",
    "MessageCompressor",
    "Pruning",
    "TokenBudget",
]
