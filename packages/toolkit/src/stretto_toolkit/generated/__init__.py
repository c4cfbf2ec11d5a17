"""Tools that a model writes."""
