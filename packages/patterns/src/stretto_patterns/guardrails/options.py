"""Checks of the options that guards share."""

from collections.abc import Iterable, Sequence

from stretto_protocols import ConfigError, did_you_mean

STAGES = ("input", "output", "tool_call", "tool_result")


def listed(values: Iterable[str] | None) -> list[str]:
    """A lone string is one value, not a list of letters."""
    return [values] if isinstance(values, str) else list(values or ())


def chosen(values: Iterable[str], known: Sequence[str], what: str) -> frozenset[str]:
    names = listed(values)
    if not names:
        raise ConfigError(f"A guard needs at least one {what}. Choose from: {', '.join(known)}.")
    for name in names:
        if name not in known:
            raise ConfigError(f"Unknown {what} {name!r}. {did_you_mean(str(name), known)}")
    return frozenset(names)


def stages_from(values: Iterable[str]) -> frozenset[str]:
    return chosen(values, STAGES, "stage")
