"""A fork is a new run that starts with a copy of another's record."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stretto_protocols.codec import describe, loads
from stretto_protocols.errors import ConfigError
from stretto_protocols.history import read_effects, standing_outcomes
from stretto_protocols.messages import Message, Role
from stretto_protocols.model_step import ModelStep
from stretto_protocols.models import Provider
from stretto_protocols.records import Entry, ancestors
from stretto_protocols.requests import ModelReply
from stretto_protocols.steps import Step
from stretto_protocols.usage import Usage

KEEP: Any = object()


@dataclass(slots=True)
class Fork:
    """Where to branch off, and what to change there. `at` is a step's number or its address."""

    source: str
    at: int | str | None = None
    prompt: str | None = None
    model: Provider | None = None
    result: Any = KEEP


def fork_entries(fork: Fork, entries: Sequence[Entry]) -> tuple[list[Entry], dict[str, Any] | None]:
    """The entries that a fork starts with, and the edit that its model calls get."""
    outcomes = standing_outcomes(entries)
    target = _find_target(fork, entries)
    edit = _edit(fork, target)
    rejected = {seq for entry in entries if entry.status == "reject" for seq in entry.value_seqs()}
    reopened = {target.address, *ancestors(target.address)} if target else set()
    start = target.seq if target else 0

    def is_kept(entry: Entry) -> bool:
        if entry.kind == "question" and entry.name in ("approval", "unknown_outcome", "repeat"):
            return False  # a decision was for one call in one run
        if entry.address in reopened:
            return False
        if entry.seq < start:
            return entry.seq not in rejected
        if entry.kind == "step" and entry.name == "context":
            return False  # the answers in a ledger may have changed
        if edit and entry.kind == "model" and entry.address.startswith(edit["scope"]):
            return False
        # Later functions rerun, since an agent inside may have changed; later failures are tried again.
        return entry.status == "done" and entry.kind != "function" and entry.seq not in rejected

    kept = [
        replace(effect.intent, status="inherited", value=effect.outcome.value if effect.outcome else None)
        for effect in read_effects(entries).values()
        if effect.stands
    ]
    kept += [entry for entry in outcomes if is_kept(entry)]
    redone = target.address if target else "none"
    notes = [entry for entry in entries if entry.status == "note" and entry.address not in reopened]
    kept += [note for note in notes if not note.address.startswith(redone)]
    if target and fork.result is not KEEP:
        kept.append(replace(target, status="done", value=describe(_as_outcome(target, fork.result))))
    kept.sort(key=lambda entry: entry.seq)
    return [replace(entry, seq=seq, usage=None, optional=True) for seq, entry in enumerate(kept, 1)], edit


def _find_target(fork: Fork, entries: Sequence[Entry]) -> Entry | None:
    if fork.at is None:
        if fork.prompt is not None or fork.model is not None or fork.result is not KEEP:
            raise ConfigError("Say which step to edit: fork(run_id, at=STEP, ...).")
        return None
    for entry in reversed(entries):
        if fork.at in (entry.seq, entry.address) and entry.status in ("done", "failed", "cancelled"):
            return entry
    raise ConfigError(f"Run {fork.source} has no step {fork.at!r}. The journal's steps(run_id) lists them.")


def _edit(fork: Fork, target: Entry | None) -> dict[str, Any] | None:
    if target is None or (fork.prompt is None and fork.model is None):
        return None
    if fork.result is not KEEP:
        raise ConfigError("A fork either replaces a step's result or edits its prompt and model, not both.")
    if target.kind != "model":
        raise ConfigError(f"Step {target.seq} is a {target.kind} step, so it has no prompt or model to edit.")
    model_id = fork.model.model_id if fork.model else None
    return {"scope": next(ancestors(target.address)) + "/", "prompt": fork.prompt, "model": model_id}


def _as_outcome(target: Entry, result: Any) -> Any:
    text = result if isinstance(result, str) else describe(result)
    if target.kind == "model":
        message = result if isinstance(result, Message) else Message(Role.ASSISTANT, text)
        return ModelReply(message, Usage(cost=0.0, calls=0), "stop", target.name)
    if target.kind == "tool":
        return {"content": text}
    if target.kind == "attempt" or (target.kind == "question" and target.name != "input"):
        raise ConfigError(f"The result of step {target.seq} cannot be replaced. Fork at it without one.")
    return loads(describe(result))


class ForkedCalls:
    """A fork's model calls: edited for the one agent, and free wherever the source made the same request."""

    def __init__(self, edit: dict[str, Any] | None, model: Provider | None) -> None:
        self.edit, self.model = edit, model
        self._unclaimed: dict[str, list[str]] | None = None

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]]) -> Any:
        if not isinstance(step, ModelStep) or not step.parent:
            return await proceed()
        if self.edit and step.parent.address + "/" == self.edit["scope"]:
            return await self._edited(step, self.edit)
        entry = self._claim(step)
        return step.codec.decode(loads(entry.value)) if entry else await proceed()

    def _claim(self, step: ModelStep) -> Entry | None:
        """The source's answer to the same request, though a scope above it now has another input."""
        assert step.run.tape is not None
        spare = step.run.tape.replay.spare
        if self._unclaimed is None:
            self._unclaimed = {}
            for address, entry in reversed(spare.items()):
                if entry.kind == "model" and entry.optional:
                    self._unclaimed.setdefault(_request_of(entry.address, entry.path), []).append(address)
        addresses = self._unclaimed.get(_request_of(step.address, step.path), [])
        while addresses:
            if claimed := spare.pop(addresses.pop(), None):
                return claimed
        return None

    async def _edited(self, step: ModelStep, edit: dict[str, Any]) -> ModelReply:
        if edit["model"] and (self.model is None or self.model.model_id != edit["model"]):
            raise ConfigError(f"This fork uses {edit['model']}. Pass that model: resume(run_id, model=...).")
        request = step.request
        if edit["prompt"] is not None:
            rest = request.messages[1:] if request.messages[0].role is Role.SYSTEM else request.messages
            request = replace(request, messages=[Message.system(edit["prompt"]), *rest])
        reply = await (self.model or step.model).generate(request)
        step.streamed = len(reply.message.content)
        return reply


def _request_of(address: str, path: str) -> str:
    """The last part of a model step's address is a digest of its whole request."""
    return f"{path} {address.rpartition('/')[2]}"
