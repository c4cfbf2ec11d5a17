"""Difficulty scoring, model selection and cascades."""
