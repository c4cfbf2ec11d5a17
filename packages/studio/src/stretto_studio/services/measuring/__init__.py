"""Datasets, evaluators, and the evaluations, experiments and optimizations that use them."""
