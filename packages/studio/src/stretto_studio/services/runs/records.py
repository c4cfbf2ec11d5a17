"""What a journal's record says about its run, for commands and for the server. It is quick to import."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stretto_protocols import RunRecord, UnknownRunError, describe
from stretto_studio.launch import LABEL

if TYPE_CHECKING:
    from stretto_trace import BaseJournal

PROJECT_LABEL = "stretto.project"
EVALUATION_LABEL = "stretto.evaluation"
#: On a run that was started through the API, which only the server can build. It holds the run's `mode`.
SERVER_LABEL = "stretto.server"


def find(journal: BaseJournal, run_id: str) -> RunRecord | None:
    try:
        return journal.get(run_id)
    except UnknownRunError:
        return None


def label(record: RunRecord, name: str, kind: type) -> Any:
    """A library's user can put anything under any name."""
    value = record.labels.get(name)
    return value if isinstance(value, kind) else kind()


def mode_of(record: RunRecord) -> str:
    """`real`, `simulated` or `scripted`."""
    return str((label(record, SERVER_LABEL, dict) or label(record, LABEL, dict)).get("mode", "real"))


def input_text(data: Any) -> str:
    """Of a conversation, its last message."""
    if isinstance(data, list) and data and isinstance(data[-1], dict) and "content" in data[-1]:
        data = data[-1]["content"]
    return data if isinstance(data, str) else describe(data)
