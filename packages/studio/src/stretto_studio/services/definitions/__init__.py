"""Agents, workflows and their versions, and the blueprints that they come from."""
