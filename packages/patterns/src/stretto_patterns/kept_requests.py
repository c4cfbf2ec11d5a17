"""The request behind each answer, which confidence protocols repeat or follow up. Other runs keep none."""

from __future__ import annotations

from stretto_protocols import Message, ModelRequest, current_scope

#: In a run's state: by an answer's `id`, that answer and its request.
REQUESTS = "requests"


def keep_requests() -> None:
    """Keep them for the answers that this run gives from now on."""
    if scope := current_scope():
        scope.run.state.setdefault(REQUESTS, {})


def request_behind(answer: Message) -> ModelRequest | None:
    scope = current_scope()
    kept = scope.run.state.get(REQUESTS, {}).get(id(answer)) if scope else None
    return kept[1] if kept else None
