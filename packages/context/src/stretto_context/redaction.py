"""Withholding items that are too sensitive."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from stretto_context.checks import choice
from stretto_context.item import ContextItem, Sensitivity

if TYPE_CHECKING:
    from stretto_context.ledger import ContextLedger


class ContextRedactor:
    """Replaces the text of items above `max_sensitivity`, or with `exclude_above` leaves them out."""

    def __init__(
        self,
        max_sensitivity: Sensitivity | str = Sensitivity.INTERNAL,
        redaction_text: str = "[REDACTED]",
        exclude_above: bool = False,
    ) -> None:
        self.max_sensitivity = choice(Sensitivity, max_sensitivity, "sensitivity")
        self.redaction_text, self.exclude_above = redaction_text, exclude_above

    def redact_item(self, item: ContextItem) -> ContextItem | None:
        """The item itself, a redacted copy, or `None` if it is left out."""
        if self.max_sensitivity >= item.sensitivity:
            return item
        return None if self.exclude_above else replace(item, content=self.redaction_text)

    def redact(self, items: Iterable[ContextItem]) -> list[ContextItem]:
        return [shown for item in items if (shown := self.redact_item(item))]

    def redact_ledger(self, ledger: ContextLedger) -> ContextLedger:
        """A redacted copy. It also redacts what it shows a model from sessions and long-term memory."""
        copy = ledger.with_items(self.redact(ledger.items))
        if not copy.redactor or copy.redactor.max_sensitivity > self.max_sensitivity:
            copy.redactor = self
        return copy
