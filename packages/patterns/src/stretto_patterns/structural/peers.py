"""A round in which members revise their answers after reading some of the others'."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from stretto_patterns.context import Context
from stretto_protocols import (
    Message,
)

RECONSIDER = (
    "Task:\n{task}\n\nYour answer:\n{own}\n\nOther answers:\n\n{others}\n\n"
    "Take what is right in them, and give your updated answer."
)


def reconsiderations(
    ctx: Context, template: str, answers: Sequence[Message], peers: Callable[[int], Iterable[int]]
) -> list[str]:
    """A prompt for each answer's author. `peers` gives the places of the answers that an author reads."""
    shown = [ctx.labelled([answer]) for answer in answers]
    return [
        template.format(
            task=ctx.task, own=answer.content, others="\n\n".join([shown[peer] for peer in peers(index)])
        )
        for index, answer in enumerate(answers)
    ]
