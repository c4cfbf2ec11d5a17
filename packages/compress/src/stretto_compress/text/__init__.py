"""Shortening text by choosing whole sentences and clauses."""
