"""The building blocks, in one place."""

from stretto_patterns.agent import Agent
from stretto_patterns.context import Context, Result
from stretto_patterns.pattern import Pattern
from stretto_protocols import LLMCallable, Message, MockLLM, Role

__all__ = ["Agent", "Context", "LLMCallable", "Message", "MockLLM", "Pattern", "Result", "Role"]
