"""The one way in which patterns ask for a decision."""

from __future__ import annotations

from typing import Generic, TypeVar

from stretto_patterns.answers import without_thinking
from stretto_patterns.context import Context
from stretto_patterns.inputs import Input
from stretto_patterns.members import FunctionMember, MemberLike, as_member
from stretto_protocols import Message, Schema, Scope, VerdictError

T = TypeVar("T")


class Verdict(Generic[T]):
    """A kind of decision: the shape to ask for, and how to read an answer that has no shape."""

    #: What the error calls it, such as "route".
    noun: str
    #: For a model with structured output.
    schema: Schema
    #: Added to the prompt.
    instruction: str

    def read(self, text: str) -> T:
        """The decision in JSON or prose, or a `ValueError` that says why there is no single one."""
        raise NotImplementedError


async def read_verdict(
    ctx: Context, member: MemberLike, prompt: str, verdict: Verdict[T], subject: Input | None = None
) -> tuple[T, Message]:
    """Ask `member`, and once more if its answer is unclear. Returns the decision and the reply it is from.

    A function is asked only once, and gets `subject` (what is being judged) or else the bare prompt.
    """
    member = as_member(member)
    is_function = isinstance(member, FunctionMember)
    question = prompt if is_function else f"{prompt}\n\n{verdict.instruction}"
    asked = subject if is_function and subject is not None else ctx.with_text(question)
    # In a scope of its own, so that a retry after a VerdictError repeats only these calls.
    with Scope("group", verdict.noun, prompt):
        for number, last_try in enumerate((is_function, True), 1):
            reply = await ctx.call_again(number, member, asked, verdict.schema)
            try:
                return verdict.read(without_thinking(reply.content)), reply
            except ValueError as error:
                problem = error
            if last_try:
                break
            said = reply.content[:2000]
            asked = ctx.with_text(
                f"{question}\n\nYou answered:\n{said}\n\nThat is unclear: {problem}. Try again."
            )
        raise VerdictError(
            f"'{member.name}' gave no usable {verdict.noun}: {problem}. It said: {reply.content[:200]!r}",
            reply.content,
        )
