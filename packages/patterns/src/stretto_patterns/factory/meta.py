"""A planner designs a team for each request."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Unpack

from stretto_patterns.agent import Agent
from stretto_patterns.confidence import ConfidenceProtocol, assess
from stretto_patterns.context import Context, Result
from stretto_patterns.definition import RunArguments
from stretto_patterns.factory.agents import AgentFactory, Level, announce
from stretto_patterns.factory.cache import PlanCache
from stretto_patterns.factory.planning import PlanReader, assemble, disagreement
from stretto_patterns.factory.registry import ToolRegistry
from stretto_patterns.factory.specs import Subtask, TeamPlan
from stretto_patterns.inputs import Input
from stretto_patterns.kept_requests import keep_requests, request_behind
from stretto_patterns.options import at_least, between
from stretto_patterns.pattern import Pattern
from stretto_patterns.tool_calls import Toolbox
from stretto_patterns.verdicts import read_verdict
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    NO_HOOKS,
    ConfigError,
    Hooks,
    LLMCallable,
    MaxTurnsError,
    Message,
    OutputError,
    Provider,
    Scope,
    attempt,
    current_scope,
    emit_event,
    step,
)


@dataclass
class _Outcome:
    subtask: Subtask
    #: `None` if its agents failed.
    reply: Message | None
    confidence: float | None = None
    #: Why it should be planned again.
    doubt: str = ""


@dataclass
class _Progress:
    """What one run has done so far."""

    kept: dict[str, _Outcome] = field(default_factory=dict)
    plans: list[TeamPlan] = field(default_factory=list)

    def doubted(self) -> list[str]:
        return [id for id, outcome in self.kept.items() if outcome.doubt]


class MetaOrchestrator(Pattern):
    """The planner designs agents and subtasks; independent ones run at once; a doubtful result is replanned.

    Without a `registry` the agents may get the planner's tools, which it never calls itself. Without a
    `default_model` they use its model.
    """

    pattern_type = "meta_orchestrator"
    SHAPE = ("confidence_threshold", "max_replans", "max_subtasks")
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "plan": (
            "Design the smallest team that can do this request, and split it into subtasks. Subtasks run at "
            "once unless depends_on orders them; each sees the request and the results that it depends on, "
            "so refer to the request's details rather than copying them. Give an agent only the tools that "
            "it needs.\n\nTopologies of a subtask:\n- single: one agent\n- pipeline: each agent works on "
            "the answer of the one before\n- parallel: all but the last answer, and the last merges\n"
            "- router: the first picks one of the others\n- refinement: the first writes, the second "
            "reviews\n- vote: all give a short answer, and the commonest wins\n\n"
            "Tools:\n{tools}\n\nModels:\n{models}\n\nRequest:\n{task}"
        ),
        "replan": (
            "{request}\n\nAn earlier plan was:\n{plan}\n\nThese subtasks are finished; new ones may depend "
            "on their ids:\n{finished}\n\nThese went badly:\n{doubts}\n\n"
            "Plan only the work that remains, in a better way."
        ),
        "work": "Request:\n{task}\n\n{results}Your subtask:\n{subtask}",
        "merge": "Request:\n{task}\n\nResults of its subtasks:\n\n{results}\n\nWrite the final answer.",
    }

    def __init__(
        self,
        planner: Agent,
        registry: ToolRegistry | Iterable[Any] | None = None,
        default_model: Provider | LLMCallable | None = None,
        *,
        models: Mapping[str, Provider | LLMCallable] | None = None,
        confidence_threshold: float | None = 0.5,
        confidence_protocol: ConfidenceProtocol | None = None,
        max_replans: int = 2,
        max_subtasks: int = 20,
        max_depth: int = 1,
        max_turns: int = 50,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        plan_cache: PlanCache | bool = True,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        if not isinstance(planner, Agent) or planner.output_type not in (None, str):
            raise ConfigError(f"The planner must be an agent without an output_type, not {planner!r:.80}.")
        tools = ToolRegistry(planner.tools if registry is None else registry)
        self.planner, self._lends_tools = planner, registry is None
        self.factory = AgentFactory(
            tools,
            planner.llm if default_model is None else default_model,
            models=models,
            max_depth=max_depth,
            max_turns=max_turns,
            configure=self._inherit,
        )
        if max_depth > 1:
            tools.register(self.factory.as_tool())
        if confidence_threshold is not None:
            between(0, 1, confidence_threshold=confidence_threshold)
        self.confidence_threshold, self.confidence_protocol = confidence_threshold, confidence_protocol
        self.max_replans = at_least(0, max_replans=max_replans)
        self.max_subtasks = at_least(1, max_subtasks=max_subtasks)
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)
        if not isinstance(plan_cache, PlanCache | bool):
            raise ConfigError(f"plan_cache is True, False or a PlanCache, not {plan_cache!r:.80}.")
        self.plan_cache = PlanCache() if plan_cache is True else plan_cache or None

    def _inherit(self, agent: Agent) -> Agent:
        return agent.set_guardrails(self.planner._hooks.guards)

    def _team_scope(self) -> Scope:
        """A budget on the planner also covers the agents that it designs."""
        budgets = self.planner._hooks.budgets
        for budget in budgets:
            budget.attach(self.name)
        return Level(self.factory, Hooks(budgets=budgets) if budgets else NO_HOOKS)

    def _acting_planner(self) -> Agent:
        if not (self._lends_tools and self.planner.tools):
            return self.planner
        twin = self.planner.with_llm(self.planner.llm)
        twin._toolbox = Toolbox(())
        return twin

    async def solve(self, goal: Input, **options: Unpack[RunArguments]) -> Result:
        """The same as `run`."""
        return await self.run(goal, **options)

    async def _execute(self, ctx: Context) -> Result:
        keep_requests()
        self.factory.check_depth(own_only=True)  # it may be a tool of another team
        factory, progress = self.factory, _Progress()
        models = "\n".join(f"- {name}" for name in factory.models) or "(only the default)"
        request = self._prompt("plan", tools=factory.registry.menu(), models=models, task=ctx.task)
        reused = await self._earlier_plan(ctx)
        plan = reused or await self._plan(ctx, request, progress)
        for replans in range(self.max_replans + 1):
            progress.plans.append(plan)
            await step("plan", partial(_announce_plan, plan, replans, plan is reused))
            work = partial(self._carry_out, ctx, plan, progress, replans == self.max_replans)
            # A later plan redoes the job of an earlier one, so it asks before it repeats a side effect.
            doubtful = await attempt("plan", str(replans), work, replaces=replans > 0)
            if plan is reused and self.plan_cache and (doubtful or progress.doubted()):
                self.plan_cache.forget(_user(), plan)
            if not doubtful:
                break
            finished = self._results(ctx, progress.kept.values()) or "(none)"
            doubts = "\n".join(f"- {each.subtask.id}: {each.doubt}" for each in doubtful)
            values = {"request": request, "plan": plan.model_dump_json(), "finished": finished}
            plan = await self._plan(ctx, self._prompt("replan", doubts=doubts, **values), progress)
        outcomes = list(progress.kept.values())
        answer = await self._conclude_from(ctx, outcomes)
        low = progress.doubted()
        if not (replans or low or reused) and (cache := self._cache_for(ctx)):
            cache.add(ctx.task, plan, _user())
        known = [each.confidence for each in outcomes if each.confidence is not None]
        return ctx.result(
            answer,
            plans=[each.model_dump() for each in progress.plans],
            plan_reused=reused is not None,
            replans=replans,
            confidence=min(known, default=None),
            low_confidence=low,
            subtasks={
                each.subtask.id: {"output": each.reply and each.reply.content, "confidence": each.confidence}
                for each in outcomes
            },
        )

    async def _plan(self, ctx: Context, prompt: str, progress: _Progress) -> TeamPlan:
        reader = PlanReader(self.factory, self.max_subtasks, progress.kept)
        return (await read_verdict(ctx, self._acting_planner(), prompt, reader))[0]

    def _cache_for(self, ctx: Context) -> PlanCache | None:
        """A plan that drew on more than the request's text is for that run alone."""
        scope = current_scope()
        assert scope is not None
        has_ledger = scope.hooks.ledger is not None or self.planner._hooks.ledger is not None
        return None if ctx.messages or ctx.images or scope.run.history or has_ledger else self.plan_cache

    async def _earlier_plan(self, ctx: Context) -> TeamPlan | None:
        async def look_up() -> dict[str, Any] | None:
            cache = self._cache_for(ctx)
            if cache and (plan := cache.find(ctx.task, _user())):
                with suppress(ValueError):  # a shared cache may hold plans for other tools
                    return (
                        PlanReader(self.factory, self.max_subtasks).read(plan.model_dump_json()).model_dump()
                    )
            return None

        found = await step("earlier_plan", look_up)
        return TeamPlan(**found) if found else None

    async def _carry_out(
        self, ctx: Context, plan: TeamPlan, progress: _Progress, last: bool
    ) -> list[_Outcome]:
        """Run the plan, and stop before anything builds on a doubtful result. Returns those results."""
        agents = {spec.name: self.factory.spawn(spec) for spec in plan.agents}
        with self._team_scope():
            await announce(agents.values())
            for wave in plan.waves():
                jobs = [partial(self._work, subtask, agents, progress, last) for subtask in wave]
                outcomes = await ctx.in_parallel(jobs, self.max_concurrency)
                progress.kept |= {each.subtask.id: each for each in outcomes if last or not each.doubt}
                if not last and (doubtful := [each for each in outcomes if each.doubt]):
                    return doubtful
        return []

    async def _work(
        self, subtask: Subtask, agents: dict[str, Agent], progress: _Progress, last: bool, ctx: Context
    ) -> _Outcome:
        results = self._results(ctx, [progress.kept[needed] for needed in subtask.depends_on])
        results = results and f"Results so far:\n\n{results}\n\n"
        briefing = ctx.with_text(self._prompt("work", task=ctx.task, results=results, subtask=subtask.task))
        try:
            reply = await ctx.call(assemble(subtask, agents), briefing)
        except (MaxTurnsError, OutputError) as error:
            if last:
                raise
            return _Outcome(subtask, None, None, f"it failed: {error}")
        if self.confidence_threshold is None:
            return _Outcome(subtask, reply)
        if dispute := disagreement(subtask, reply):
            return _Outcome(subtask, reply, None, f"{dispute} It answered: {reply.content[:1000]}")
        # In a team, the agent who gave the answer rates it, which costs one call and repeats no tool.
        own = [each for each in ctx.replies if each.name in agents and request_behind(each)]
        said = next((each for each in reversed(own) if reply.content in each.content), own[-1])
        rating = await assess(self.confidence_protocol, agents[said.name or ""], briefing, said)
        doubt = ""
        if rating.capability_boundary:
            doubt = "its agent says that this is beyond it."
        elif rating.confidence is not None and rating.confidence < self.confidence_threshold:
            doubt = f"its confidence is {rating.confidence:g}."
        if doubt:
            unsure = "; ".join(rating.uncertainty_targets) or "nothing in particular"
            doubt += f" It is unsure of {unsure}. It answered: {reply.content[:1000]}"
        return _Outcome(subtask, reply, rating.confidence, doubt)

    def _results(self, ctx: Context, outcomes: Iterable[_Outcome]) -> str:
        return "\n\n".join(
            f"[{each.subtask.id}]{' (doubtful)' if each.doubt else ''} {each.subtask.task}\n"
            + ctx.handoff(each.reply)
            for each in outcomes
            if each.reply is not None
        )

    async def _conclude_from(self, ctx: Context, outcomes: list[_Outcome]) -> Message:
        """The one result that nothing else used, or else the planner's merge of all."""
        used = {needed for each in outcomes for needed in each.subtask.depends_on}
        ends = [each.reply for each in outcomes if each.subtask.id not in used and each.reply is not None]
        if len(ends) == 1:
            return ends[0]
        merge = self._prompt("merge", task=ctx.task, results=self._results(ctx, outcomes))
        return await ctx.call(self._acting_planner(), ctx.with_text(merge))

    def _parts(self) -> dict[str, Any]:
        factory = self.factory
        return {
            **super()._parts(),
            **Toolbox(factory.registry).parts(),
            "models": {
                name: llm.model_id for name, llm in {"": factory.default_model, **factory.models}.items()
            },
        }


def _user() -> str | None:
    scope = current_scope()
    return scope.run.user if scope else None


async def _announce_plan(plan: TeamPlan, replans: int, reused: bool) -> dict[str, Any]:
    emit_event("plan_made", {"output": plan.model_dump(), "replans": replans, "reused": reused})
    return plan.model_dump()
