"""Side effects: each begins with a recorded intent, and none happens twice unless a person says so."""

from __future__ import annotations

from typing import Any

from stretto_protocols.codec import describe, loads
from stretto_protocols.history import Effect
from stretto_protocols.questions import ask
from stretto_protocols.records import ancestors
from stretto_protocols.secrets import scrub
from stretto_protocols.steps import Step
from stretto_protocols.tape import Tape, tape_of


async def begin_effect(step: Step[Any], arguments: dict[str, Any], idempotent: bool) -> dict[str, Any] | None:
    """Call just before a tool runs. Returns `None` to run it, or a person's decision not to."""
    run = step.run
    if run.tape is None and (idempotent or not run.troubled):
        if not idempotent:
            step.effect = arguments
            run.effects.append(step)
            step.claim_effect()
        return None
    tape = tape_of(run)
    await tape.replay.go_live(step, or_until_needed=True)
    if idempotent:
        return None
    decision = await _ask_if_doubtful(tape, step, arguments)
    if decision and decision["decision"] != "approve":
        return decision
    await tape.replay.go_live(step)
    step.effect = arguments
    step.claim_effect()
    tape.add_intent(step)
    await tape.flush()
    return None


def failed_runs(step: Step[Any]) -> int:
    """How often this very call has run and raised. An approval is for one of them."""
    effect = step.run.tape.effects.get(step.address) if step.run.tape else None
    return effect.failures if effect else 0


async def _ask_if_doubtful(tape: Tape, step: Step[Any], arguments: dict[str, Any]) -> dict[str, Any] | None:
    call = f"{step.name}({describe(arguments)})"
    own = tape.effects.get(step.address)
    data: dict[str, Any]
    if own and own.unknown:
        kind, data = "unknown_outcome", {"attempts": own.unknown + own.failures}
        prompt = (
            f"{call} did not finish, and may or may not have taken effect. Run it again from its first line?"
        )
    elif tape.run.troubled and (earlier := _redone(tape, step) or _stranded(tape, step, arguments)):
        kind, outcome = "repeat", earlier.outcome
        result = outcome.value if outcome else None
        data = {
            "earlier_arguments": loads(earlier.intent.input or "{}"),
            "earlier_result": loads(result) if result and tape.run.durable else result,
        }
        ran = "already ran" if result else "may have run"
        prompt = (
            f"{step.name}({earlier.intent.input}) {ran} in an earlier attempt, and is not marked idempotent. "
            f"Run {call} too?"
        )
    else:
        return None
    decision: dict[str, Any] = await ask(prompt, data, kind=kind, tool=step.name, arguments=arguments)
    return decision


def _redone(tape: Tape, step: Step[Any]) -> Effect | None:
    """A call of this tool in an earlier try at the job that a fallback or a redraft is doing again.

    Any arguments count, because a model rarely words the same refund the same way twice.
    """
    for scope in step.lineage():
        if scope.replaces and scope.parent:
            if scope not in tape.run.state:
                job, this_try = scope.parent.address + "/", scope.address + "/"
                tape.run.state[scope] = {
                    effect.intent.name: effect
                    for address, effect in tape.effects.items()
                    if effect.stands and address.startswith(job) and not address.startswith(this_try)
                }
            earlier: Effect | None = tape.run.state[scope].get(step.name)
            if earlier:
                return earlier
    return None


def _stranded(tape: Tape, step: Step[Any], arguments: dict[str, Any]) -> Effect | None:
    """A call of this tool that belongs to abandoned work, and has not been reused since.

    It counts if it had the same arguments, or was part of the same job: the source of a fork, what a
    resume passed over, or the answer that the same agent is still working on.
    """
    while tape.run.abandoned:
        earlier = tape.run.abandoned.pop()
        tape.suspects.setdefault(earlier.name, {})[earlier.address] = None
    suspects = tape.suspects.get(step.name, {})
    for address in [address for address in suspects if not _is_abandoned(tape, address)]:
        del suspects[address]
    same = loads(scrub(describe(arguments))) if suspects else None
    for address in suspects:
        effect = tape.effects[address]
        passed_over = effect.superseded and effect.step is None
        if passed_over or _in_same_answer(step, address) or loads(effect.intent.input or "{}") == same:
            return effect
    return None


def _is_abandoned(tape: Tape, address: str) -> bool:
    effect = tape.effects[address]
    around = (tape.finished[above] for above in ancestors(address) if above in tape.finished)
    if not effect.stands or any(step.kind != "tool" or not step.value.get("is_error") for step in around):
        return False
    return effect.step is None or any(scope.error is not None for scope in effect.step.lineage())


def _in_same_answer(step: Step[Any], address: str) -> bool:
    """Whether one agent's answer holds both, other than side by side: a sibling is about to be reused."""
    common = next(scope for scope in step.lineage() if f"{address}/".startswith(scope.address + "/"))
    side_by_side = common.kind == "group" and common.name == "parallel"
    return not side_by_side and any(scope.kind == "agent" for scope in common.lineage())
