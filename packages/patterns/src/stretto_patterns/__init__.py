"""Agents, tools, orchestration patterns, graphs and guardrails."""
