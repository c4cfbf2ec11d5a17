"""Guardrails by name."""

from __future__ import annotations

from typing import Any

import stretto_patterns
from stretto_blueprint.findings import Findings
from stretto_blueprint.imports import import_object
from stretto_blueprint.schema import GuardrailSpec
from stretto_protocols import ConfigError, Guard

BUILT_IN_GUARDRAILS = ("pii_redact", "cost_cap")

_CLASSES = {"pii": "PIIGuard", "secrets": "SecretGuard", "content": "ContentGuard", "length": "LengthGuard"}


def build_guard(name: str, spec: GuardrailSpec, findings: Findings) -> Guard | None:
    """The guard, or `None` after reporting why not. One that is written in Python is imported."""
    at, errors = ("guardrails", name), findings.errors
    with findings.blaming(at, spec.config):
        guard: Any
        if spec.type:
            guard = getattr(stretto_patterns, _CLASSES[spec.type])
        else:
            guard = import_object(spec.python, findings.source.folder)
        if isinstance(guard, type):
            # `secrets` takes the secret values themselves, which have no place in a file.
            keywords = findings.read_keywords(guard, spec.config, (*at, "config"), ["secrets"])
            if findings.errors > errors:
                return None
            if spec.type == "content" and isinstance(patterns := keywords.get("deny_patterns"), list):
                # Checking their type compiles them, and a compiled pattern would not ignore case.
                keywords["deny_patterns"] = [getattr(each, "pattern", each) for each in patterns]
            guard = guard(**keywords)
        elif spec.config:
            raise ConfigError(f"{spec.python} is not a class, so it takes no 'config'.")
        if not hasattr(guard, "check"):
            raise ConfigError(f"{spec.python} is not a guard: it has no check(content) method.")
        checked: Guard = guard
        return checked
    return None
