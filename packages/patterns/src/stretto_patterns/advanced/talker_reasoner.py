"""A quick model first, and a careful one when it is needed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import ClassVar

from stretto_patterns.answers import without_thinking
from stretto_patterns.call_counts import CallRange, calls_of, verdict_calls
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_member,
)
from stretto_patterns.options import list_of
from stretto_patterns.pattern import Pattern
from stretto_patterns.verdicts import Choice, read_verdict
from stretto_patterns.verdicts.prose import words_of

DOUBTS = (
    "I'm not sure",
    "I am not sure",
    "I'm not certain",
    "I am not certain",
    "I'm unsure",
    "I am unsure",
    "I don't know",
    "I do not know",
    "I can't answer",
    "I cannot answer",
    "I need to think",
    "beyond my",
    "ESCALATE",
)
_DIFFICULTY = Choice(["simple", "complex"], "difficulty")


class TalkerReasoner(Pattern):
    """The talker answers, unless the classifier calls the task complex or the talker voices doubt.

    `complexity_threshold` lists the phrases that count as doubt. One in capitals must be said in capitals.
    """

    pattern_type = "talker_reasoner"
    SHAPE = ("complexity_threshold",)
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "classify": "Request:\n{task}\n\nIs this simple to answer, or complex, needing careful reasoning?",
    }

    def __init__(
        self,
        talker: MemberLike,
        reasoner: MemberLike,
        classifier: MemberLike | None = None,
        complexity_threshold: Iterable[str] | None = None,
        *,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.talker, self.reasoner = as_member(talker), as_member(reasoner)
        self.classifier = None if classifier is None else as_member(classifier)
        phrases = DOUBTS if complexity_threshold is None else complexity_threshold
        self.complexity_threshold = list_of(str, 0, complexity_threshold=phrases)

    async def _execute(self, ctx: Context) -> Result:
        difficulty = "simple"
        if self.classifier:
            prompt = self._prompt("classify", task=ctx.task)
            difficulty, _ = await read_verdict(ctx, self.classifier, prompt, _DIFFICULTY, ctx.input)
        if difficulty == "simple":
            answer = await ctx.call(self.talker)
            if not self._doubts(without_thinking(answer.content)):
                return ctx.result(answer, system="talker", escalated=False)
        return ctx.result(await ctx.call(self.reasoner), system="reasoner", escalated=True)

    def _doubts(self, answer: str) -> bool:
        said = f" {' '.join(words_of(answer))} "
        return not answer or any(
            phrase in answer if phrase.isupper() else f" {' '.join(words_of(phrase))} " in said
            for phrase in self.complexity_threshold
        )

    def call_range(self) -> CallRange:
        answering = calls_of(self.talker) | calls_of(self.talker, self.reasoner)
        if self.classifier is None:
            return answering
        return verdict_calls(self.classifier) + (answering | calls_of(self.reasoner))

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        talker, reasoner = diagram.members([self.talker, self.reasoner])
        if self.classifier:
            classifier = diagram.member(self.classifier)
            diagram.edge(start, classifier)
            diagram.edge(classifier, talker, "simple", dotted=True)
            diagram.edge(classifier, reasoner, "complex", dotted=True)
        else:
            diagram.edge(start, talker)
        diagram.edge(talker, reasoner, "in doubt", dotted=True)
        diagram.edge([talker, reasoner], end)
