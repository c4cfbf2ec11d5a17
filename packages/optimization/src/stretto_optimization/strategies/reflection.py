"""Reflective prompt search, on gepa's proposer and its Pareto selection."""

from __future__ import annotations

from typing import Any

from stretto_optimization.errors import require_positive
from stretto_optimization.mutations import SetInstruction, instruction_of
from stretto_optimization.racing import scores
from stretto_optimization.results import CaseResult
from stretto_optimization.search import Proposal, Search
from stretto_optimization.specs import reachable
from stretto_protocols import (
    LLMCallable,
    Message,
    ModelRequest,
    ModelSettings,
    OutputError,
    Provider,
    as_provider,
    describe,
    require_complete,
)


class Reflect:
    """`llm` reads `minibatch` failed training cases of one agent, and rewrites its instruction.

    gepa's own loop would run each minibatch again, pass or fail, and validate every rewrite in full. Here
    a minibatch is all failures, and `depth` rewrites build on each other before one is raced.
    """

    name = "reflect"

    def __init__(
        self, llm: Provider | LLMCallable, *, minibatch: int = 6, depth: int = 3, max_tokens: int = 4096
    ) -> None:
        require_positive(minibatch=minibatch, depth=depth)
        self.llm, self.minibatch, self.depth = as_provider(llm), minibatch, depth
        self.settings = ModelSettings(max_tokens=max_tokens)

    async def propose(self, search: Search, /) -> list[Proposal]:
        if search.session.plan.objective.goal != "quality":
            return []
        parent, best = await search.bench.store.call(self._parent, search), list[Proposal]()
        for _ in range(self.depth):
            try:
                proposal = await self._rewrite(search, parent)
            except OutputError:
                if not best:
                    raise
                break
            if not (proposal and (draft := search.admit(self.name, proposal))):
                break
            if await search.screen(draft):
                search.settle(draft, "draft", "it fixed training cases")
                parent, best = draft.id, [proposal]
        return best

    async def _rewrite(self, search: Search, parent: str) -> Proposal | None:
        from gepa.strategies.instruction_proposal import InstructionProposalSignature as Signature

        spec, failed = search.spec_of(parent), await search.failures(parent, self.minibatch)
        involved = {step.node for result in failed for step in result.steps if step.kind == "model"}
        agents = [name for name in reachable(spec, search.session.workflow)[0] if name in involved]
        if not agents:
            return None
        agent = agents[-len(search.session.candidates) % len(agents)]
        failed = [result for result in failed if any(step.node == agent for step in result.steps)]
        guesses = [finding.hypothesis for finding in search.session.findings if finding.source == "llm"]
        records = [_record(result, agent) for result in failed]
        if guesses:
            records.append({"A model's unverified guesses at the causes": guesses})
        current = instruction_of(spec["agents"][agent]["prompt"])
        prompt = Signature.prompt_renderer(
            {"current_instruction_doc": current, "dataset_with_feedback": records}
        )
        request = ModelRequest([Message.user(str(prompt))], settings=self.settings)
        reply = require_complete(await search.ask(lambda: self.llm.generate(request))).message.content
        text = Signature.output_extractor(reply.rpartition("</think>")[2])["new_instruction"]
        return (
            Proposal([SetInstruction(agent, text)], parent, [each.key for each in failed]) if text else None
        )

    def _parent(self, search: Search) -> str:
        """The leader; or when that has stalled, any candidate that is the best on some validation case."""
        from gepa.gepa_utils import select_program_candidate_from_pareto_front

        session = search.session
        recent = [each for each in session.candidates if each.strategy == self.name][-2 * self.depth :]
        if len(recent) < 2 * self.depth or any(each.status == "accepted" for each in recent):
            return session.leader
        pool = [each for each in session.candidates if each.metrics and each.metrics.score is not None]
        table = [scores(search.results(each.id, search.validation)) for each in pool]
        best = {key: max(row.get(key, 0.0) for row in table) for row in table for key in row}
        fronts = {
            key: {at for at, row in enumerate(table) if row.get(key) == top} for key, top in best.items()
        }
        means = [(each.metrics and each.metrics.score) or 0.0 for each in pool]
        return pool[select_program_candidate_from_pareto_front(fronts, means, search.random)].id


def _record(result: CaseResult, agent: str) -> dict[str, Any]:
    own = [step for step in result.steps if step.node == agent]
    calls = [step for step in own if step.kind == "model"]
    feedback = [result.reason or f"The answer scored {result.score:.2f} of 1."]
    if result.expected is not None and str(result.expected) not in result.reason:
        feedback.append(f"The expected answer is: {result.expected}")
    if calls and calls[-1].output != result.output:
        feedback.append(f"The whole workflow answered: {result.output[:1000]}")
    feedback += [
        f"It called {step.name}({describe(step.input)}) and got: {step.output[:300]}"
        for step in own
        if step.kind == "tool"
    ]
    return {
        "Inputs": calls[0].input if calls else result.input,
        "Generated Outputs": calls[-1].output if calls else result.output,
        "Feedback": "\n".join(feedback),
    }
