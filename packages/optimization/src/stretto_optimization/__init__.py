"""Datasets, evaluations, experiments and the optimizer."""
