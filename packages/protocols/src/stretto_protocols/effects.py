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
    tape.add_intent(step)
    await tape.flush()
    return None


async def _ask_if_doubtful(tape: Tape, step: Step[Any], arguments: dict[str, Any]) -> dict[str, Any] | None:
    call = f"{step.name}({describe(arguments)})"
    own = tape.effects.get(step.address)
    data: dict[str, Any]
    if own and own.unknown:
        kind, data = "unknown_outcome", {"attempts": own.unknown}
        prompt = f"{call} was interrupted, and may or may not have taken effect. Run it again?"
    elif earlier := _repeated(tape, step, arguments):
        kind, outcome = "repeat", earlier.outcome
        result = outcome.value if outcome else None
        data = {
            "earlier_arguments": loads(earlier.intent.input or "{}"),
            "earlier_result": loads(result) if result and tape.run.durable else result,
        }
        ran = "already ran" if result else "may have run"
        prompt = f"{step.name}({earlier.intent.input}) {ran} in an earlier attempt. Run {call} too?"
    else:
        return None
    decision: dict[str, Any] = await ask(prompt, data, kind=kind, tool=step.name, arguments=arguments)
    return decision


def _repeated(tape: Tape, step: Step[Any], arguments: dict[str, Any]) -> Effect | None:
    """An earlier call that this one would repeat.

    Where the job is known to be the same (a fork, a fallback, the same agent turn) any call of the
    tool counts, because a model rarely words the same refund the same way twice.
    """
    if not tape.run.troubled:
        return None
    same = loads(scrub(describe(arguments)))
    redone = [
        (scope.parent.address + "/", scope.address + "/")
        for scope in step.lineage()
        if scope.replaces and scope.parent
    ]
    speaker = step.speaker().address + "/"
    # The other calls of the same turn are about to be reused; they are not what this one repeats.
    turn = step.parent.parent if step.parent and step.parent.kind == "branch" else None
    for address, effect in tape.effects.items():
        if effect.intent.name != step.name:
            continue
        redoes_turn = step.again and address.startswith(speaker)
        if redoes_turn and turn and address.startswith(turn.address + "/"):
            redoes_turn = False
        if any(address.startswith(job) and not address.startswith(this_try) for job, this_try in redone):
            return effect
        if _is_stranded(tape, address, effect) and (
            effect.intent.status == "inherited" or redoes_turn or loads(effect.intent.input or "{}") == same
        ):
            return effect
    return None


def _is_stranded(tape: Tape, address: str, effect: Effect) -> bool:
    """Whether it belongs to work that was abandoned, and has not been reused since."""
    if any(above in tape.finished for above in ancestors(address)):
        return False
    return effect.step is None or any(scope.error is not None for scope in effect.step.lineage())
