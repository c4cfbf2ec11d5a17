"""Pausing, resuming, threads and forks, on each place where a run can be kept."""

import asyncio
import json
import subprocess
import sys
import textwrap
import time
from datetime import UTC, datetime

import pytest
from pydantic import BaseModel

from stretto_patterns import (
    Agent,
    AnswerError,
    Approve,
    BoundedExecution,
    ConfigError,
    Diverged,
    FanOutFanIn,
    MemoryJournal,
    MockLLM,
    OutputError,
    Pattern,
    PIIGuard,
    Pipeline,
    Reject,
    Role,
    RunBusyError,
    RunMismatchError,
    RunPaused,
    ToolCall,
    UnknownRunError,
    UseResult,
    ask,
    idempotency_key,
    listen,
    step,
    tool,
)
from stretto_protocols import ProviderUnavailableError, register_secret
from stretto_trace import Journal

DOWN = ProviderUnavailableError("down")


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "runs.db")


@pytest.fixture(params=["none", "memory", "sqlite"])
def anywhere(request, tmp_path):
    makers = {"none": lambda: None, "memory": MemoryJournal, "sqlite": lambda: Journal(tmp_path / "runs.db")}
    return makers[request.param]()


@pytest.fixture
def refund():
    async def refund(order: str, usd: float = 5) -> str:
        """Refund an order."""
        refund.paid.append((order, usd))
        return f"refunded {order}"

    refund.paid = []
    return refund


def clerk(tools, *orders, name="clerk", delay=0.0):
    """Refunds the orders at once, then reports the results. It keeps no place in a script."""

    def answer(request):
        if request.messages[-1].role is Role.TOOL:
            return " & ".join(message.content for message in request.messages[-len(orders) :])
        return [ToolCall("refund", {"order": order}) for order in orders]

    return Agent(name, MockLLM([answer], delay), tools=tools)


def say(name, *responses, **options):
    return Agent(name, MockLLM(responses), **options)


async def pause(work):
    with pytest.raises(RunPaused) as paused:
        await work
    assert asyncio.all_tasks() == {asyncio.current_task()}
    return paused.value.pending


def own(execute, *members):
    """A user's pattern."""
    pattern = type("Own", (Pattern,), {"_execute": lambda self, ctx: execute(ctx)})()
    pattern.inner = members
    return pattern


async def cancel_when(event, work):
    task = asyncio.ensure_future(work)
    await event.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_two_parallel_tools_are_answered_in_reverse_order(anywhere, refund):
    agent = clerk([tool(refund, approval=True)], "A", "B").set_journal(anywhere)
    ids = {question.arguments["order"]: question.id for question in await pause(agent.run("go", run_id="r"))}
    (left,) = await pause(agent.resume("r", {ids["B"]: Approve({"usd": 2})}))
    assert (left.id, refund.paid) == (ids["A"], [("B", 2)])
    for bad in (
        {ids["B"]: True},
        {"q0": True, left.id: True},
        {left.id: "no"},
        {left.id: 1},
        {left.id: None},
    ):
        with pytest.raises(AnswerError):
            await agent.resume("r", bad)
    reply = await agent.resume("r", {left.id: Reject("Too old.")})
    assert reply.content.startswith(
        "A person rejected this call, so it did not run. Too old. & A person changed"
    )
    assert (refund.paid, agent.llm.call_count, reply.usage.calls) == ([("B", 2)], 2, 2)


async def test_edited_arguments_are_validated_and_guarded_again(anywhere, refund):
    agent = (
        clerk([tool(refund, approval=True)], "A")
        .set_journal(anywhere)
        .set_guardrails([PIIGuard(redact=False)])
    )
    (question,) = await pause(agent.run("go", run_id="r"))
    for edit, problem in (({"usd": "lots"}, "valid number"), ({"order": "kim@example.com"}, "PIIGuard")):
        (question,) = await pause(agent.resume("r", {question.id: Approve(edit)}))
        assert problem in question.prompt
    await agent.resume("r", {question.id: True})
    assert refund.paid == [("A", 5)]


async def test_an_approval_rule_sees_the_validated_arguments(refund):
    gated = tool(refund, approval=lambda arguments: arguments["usd"] > 100)
    calls = [ToolCall("refund", {"order": "A"}), ToolCall("refund", {"order": "B", "usd": "500"})]
    (question,) = await pause(say("a", calls, tools=[gated]).run("go"))
    assert (question.arguments["order"], refund.paid) == ("B", [("A", 5)])


@pytest.mark.parametrize(("answer", "paid"), [("True", "A\n"), ("False", "")])
def test_a_gated_tool_three_patterns_deep_is_answered_from_a_new_process(tmp_path, answer, paid):
    program = """
        import sys
        from stretto_patterns import *
        from stretto_trace import Journal

        @tool(approval=True)
        def refund(order: str) -> str:
            print(order)
            return "ok"

        llm = MockLLM([ToolCall("refund", {"order": "A"})] if len(sys.argv) == 1 else ["done"])
        inner = Supervisor(lambda task: "billing", {"billing": Agent("billing", llm, tools=[refund])})
        flow = Pipeline([FanOutFanIn([inner, str.upper])]).set_journal(Journal("runs.db"))
        try:
            if sys.argv[1:]:
                flow.resume_sync("r", {sys.argv[1]: sys.argv[2] == "True"})
            else:
                flow.run_sync("go", run_id="r")
        except RunPaused as pause:
            print(pause.pending[0].id)
    """

    def launch(*arguments):
        return subprocess.check_output(
            [sys.executable, "-c", textwrap.dedent(program), *arguments], cwd=tmp_path, text=True
        )

    assert launch(launch().strip(), answer) == paid


async def test_an_agent_that_serves_as_a_tool_can_wait(anywhere, refund):
    inner = clerk([tool(refund, approval=True)], "A")
    outer = say("outer", ToolCall("clerk", {"task": "go"}), "done", tools=[inner]).set_journal(anywhere)
    (question,) = await pause(outer.run("go", run_id="r"))
    reply = await outer.resume("r", {question.id: True})
    assert (reply.content, reply.usage.calls, refund.paid) == ("done", 4, [("A", 5)])


def test_a_run_without_a_journal_resumes_in_another_event_loop(refund):
    agent = clerk([tool(refund, approval=True)], "A")
    (question,) = asyncio.run(pause(agent.run("go", run_id="r")))
    assert asyncio.run(agent.resume("r", {question.id: True})).content == "refunded A"
    with pytest.raises(UnknownRunError, match="set_journal"):
        agent.resume_sync("r")


async def test_a_pause_lets_other_branches_finish_and_holds_no_slot_or_timer(anywhere, refund):
    active, most = [], []

    async def slow(order: str) -> str:
        active.append(order)
        most.append(len(active))
        await asyncio.sleep(0.01)
        return await refund(active.pop())

    gated = [clerk([tool(slow, name="refund", approval=True)], order, name=order) for order in "ABC"]
    timed = BoundedExecution(gated[0], timeout_seconds=0.5, max_retries=1, degrade=False)
    late = clerk([tool(slow, name="refund")], "D", delay=0.3)
    flow = FanOutFanIn([timed, *gated[1:], late], max_concurrency=1).set_journal(anywhere)
    questions = await pause(flow.run("go", run_id="r"))
    assert (len(questions), refund.paid) == (3, [("D", 5)])
    await flow.resume("r", {question.id: True for question in questions})
    assert (len(refund.paid), max(most)) == (4, 1)


async def test_a_pause_under_the_users_gather_waits_for_a_sleeping_branch(anywhere, refund):
    first, second = (clerk([tool(refund, approval=True)], order, name=order) for order in "AB")

    async def later():
        await asyncio.sleep(0.1)
        return await second.run("go")

    async def execute(ctx):
        replies = await asyncio.gather(later(), first.run("go"), return_exceptions=True)
        return " ".join(reply.content for reply in replies)

    flow = own(execute).set_journal(anywhere)
    questions = await pause(flow.run("go", run_id="r"))
    result = await flow.resume("r", {question.id: True for question in questions})
    assert result.output == "refunded B refunded A"


async def test_any_question_can_be_asked_and_typed(anywhere):
    class Address(BaseModel):
        city: str

    async def ship(task):
        return (await ask("Where to?", {"order": task}, returns=Address)).city

    flow = Pipeline([ship]).set_journal(anywhere)
    (question,) = await pause(flow.run("A", run_id="r"))
    assert (question.kind, question.data, question.path) == ("input", {"order": "A"}, "pipeline/ship")
    (question,) = await pause(flow.resume("r", {question.id: {"town": "Oslo"}}))
    chunks = [chunk async for chunk in listen(lambda: flow.resume("r", {question.id: Address(city="Oslo")}))]
    assert chunks[-1].result.output == "Oslo"


@pytest.mark.parametrize(
    ("answer", "starts", "told"),
    [(True, 2, "paid"), (False, 1, "chose not to repeat"), (UseResult({"id": 7}), 1, '{"id":7}')],
)
async def test_a_person_decides_an_unknown_outcome(journal, answer, starts, told):
    keys, began = [], asyncio.Event()

    async def refund(order: str) -> str:
        keys.append(idempotency_key())
        began.set()
        await asyncio.sleep(60 if len(keys) == 1 else 0)
        return "paid"

    agent = clerk([refund], "A").set_journal(journal)
    await cancel_when(began, agent.run("go", run_id="r"))
    (question,) = await pause(agent.resume("r"))
    assert (question.kind, question.tool) == ("unknown_outcome", "refund")
    assert told in (await agent.resume("r", {question.id: answer})).content
    assert (len(keys), len(set(keys))) == (starts, 1)


async def test_an_idempotent_tool_is_repeated_with_the_same_key(journal):
    keys, began = [], asyncio.Event()

    @tool(idempotent=True)
    async def refund(order: str) -> str:
        keys.append(idempotency_key())
        began.set()
        await asyncio.sleep(60 if len(keys) == 1 else 0)
        return "paid"

    agent = clerk([refund], "A").set_journal(journal)
    await cancel_when(began, agent.run("go", run_id="r"))
    assert (await agent.run("go", run_id="r")).content == "paid"
    await agent.run("go", run_id="other")
    assert keys[0] == keys[1] != keys[2]


async def test_each_timeout_of_a_side_effect_is_a_new_question(anywhere):
    starts = []

    @tool(timeout=0.01, approval=True)
    async def refund(order: str) -> str:
        starts.append(order)
        await asyncio.sleep(60)

    agent = clerk([refund], "A").set_journal(anywhere)
    (question,) = await pause(agent.run("go", run_id="r"))
    for count in (1, 2, 3):
        (question,) = await pause(agent.resume("r", {question.id: True}))
        assert (question.kind, len(starts)) == ("unknown_outcome", count)


async def test_a_handled_failure_is_replayed_and_a_fatal_one_tried_again(journal):
    flaky, backup, last = say("flaky", KeyError("no")), say("backup", "b"), say("last", DOWN, "done")

    async def execute(ctx):
        try:
            reply = await flaky.run(ctx.task)
        except KeyError as error:
            reply = await backup.run(f"after {error} {error.args}")
        return await last.run(reply.content)

    flow = own(execute).set_journal(journal)
    with pytest.raises(ProviderUnavailableError) as caught:
        await flow.run("go")
    assert (await flow.resume(caught.value.run_id)).output == "done"
    assert [agent.llm.call_count for agent in (flaky, backup, last)] == [1, 1, 2]


async def test_a_fatal_failure_followed_by_cleanup_is_tried_again(journal):
    main, cleanup = say("main", DOWN, "done"), say("cleanup", "tidy")

    async def execute(ctx):
        try:
            return await main.run(ctx.task)
        finally:
            await cleanup.run("tidy up")

    flow = own(execute).set_journal(journal)
    with pytest.raises(ProviderUnavailableError):
        await flow.run("go", run_id="r")
    assert ((await flow.resume("r")).output, cleanup.llm.call_count) == ("done", 1)


async def test_a_resume_asks_again_for_an_unusable_answer(journal, refund):
    agent = say(
        "a",
        ToolCall("refund", {"order": "A"}),
        "soon",
        "7",
        tools=[refund],
        output_type=int,
        output_retries=0,
    )
    with pytest.raises(OutputError):
        await agent.set_journal(journal).run("go", run_id="r")
    reply = await agent.resume("r")
    assert (reply.parsed, reply.usage.calls, len(refund.paid)) == (7, 3, 1)


async def test_the_users_own_timeout_replays(journal):
    slow = Agent("slow", MockLLM(["late"], 60))

    async def execute(ctx):
        try:
            async with asyncio.timeout(0.05):
                await slow.run(ctx.task)
        except TimeoutError:
            await say("quick", "ok").run(ctx.task)
        return await ask("And now?")

    flow = own(execute).set_journal(journal)
    (question,) = await pause(flow.run("go", run_id="r"))
    assert ((await flow.resume("r", {question.id: "stop"})).output, slow.llm.call_count) == ("stop", 1)


async def test_a_clock_in_a_prompt_diverges_and_a_step_does_not(journal, refund):
    def now() -> datetime:
        return datetime.now(UTC)

    agent = clerk([refund], "A")

    async def careless(ctx):
        await agent.run(f"at {time.perf_counter()}")
        return await ask("Done?")

    async def careful(ctx):
        await agent.run(f"at {(await step('now', now)).isoformat()}")
        return await ask("Done?")

    (question,) = await pause(own(careless).set_journal(journal).run("go", run_id="r"))
    with pytest.raises(Diverged, match="model step 'mock' in 'own/clerk'"):
        await own(careless).set_journal(journal).resume("r", {question.id: "yes"})
    (question,) = await pause(own(careful).set_journal(journal).run("go", run_id="s"))
    assert (await own(careful).set_journal(journal).resume("s", {question.id: "yes"})).output == "yes"
    assert len(refund.paid) == 2


async def test_a_known_run_returns_its_result_and_refuses_other_input(journal):
    agent = say("a", "[1, 2]", output_type=tuple[int, int])
    flow = Pipeline([agent]).set_journal(journal)
    first = await flow.run("go", run_id="r")
    agent.system_prompt = "Changed since."
    assert await flow.run("go", run_id="r") == first
    assert (first.parsed, agent.llm.call_count) == ((1, 2), 1)
    with pytest.raises(RunMismatchError, match="another input"):
        await flow.run("other", run_id="r")


async def test_a_changed_definition_is_named_and_can_be_overridden(journal, refund):
    def build(prompt="Sum up.", approval=True):
        stages = [clerk([tool(refund, approval=approval)], "A"), Agent("writer", MockLLM(["bye"]), prompt)]
        return Pipeline(stages).set_journal(journal)

    (question,) = await pause(build().run("go", run_id="r"))
    with pytest.raises(RunMismatchError, match=r"clerk\.tools\.refund\.approval was changed"):
        await build(approval=False).resume("r")
    with pytest.raises(RunMismatchError, match=r"writer\.prompt was changed"):
        await build("Be brief.").resume("r", {question.id: True})
    assert (await build("Be brief.").resume("r", {question.id: True}, allow_changes=True)).output == "bye"


async def test_dropping_the_approval_flag_does_not_undo_a_rejection(journal, refund):
    (question,) = await pause(
        clerk([tool(refund, approval=True)], "A").set_journal(journal).run("go", run_id="r")
    )
    with pytest.raises(Diverged):
        await clerk([refund], "A").set_journal(journal).resume("r", {question.id: False}, allow_changes=True)
    assert refund.paid == []


@pytest.mark.parametrize(
    "value",
    [
        {"content": "x", "is_error": True},
        {"types": ["builtins.SystemExit"], "message": "m"},
        {"role": "user"},
    ],
)
async def test_data_that_looks_like_our_own_stays_data(journal, value):
    async def refund(order: str):
        return value

    async def execute(ctx):
        got = await step("read", lambda: value)
        reply = await clerk([refund], "A").run("go")
        await ask("Go on?")
        return json.dumps([got, json.loads(reply.content)])

    flow = own(execute).set_journal(journal)
    (question,) = await pause(flow.run("go", run_id="r"))
    assert json.loads((await flow.resume("r", {question.id: 1})).output) == [value, value]


async def test_the_first_run_gets_the_decoded_value_and_others_are_refused(journal):
    async def execute(ctx):
        assert await step("pair", lambda: (1, 2)) == [1, 2]
        return await step("lock", asyncio.Lock)

    with pytest.raises(ConfigError, match="'lock' cannot be journaled"):
        await own(execute).set_journal(journal).run("go")


async def test_guarded_input_and_secrets_are_never_written(journal, tmp_path):
    register_secret("sk-planted-12345")

    async def refund(order: str) -> str:
        return "used sk-planted-12345"

    flow = Pipeline([clerk([refund], "A").set_guardrails([PIIGuard()])]).set_journal(journal)
    await flow.run("I am kim@example.com", thread="t")
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("runs.db*") if path.is_file())
    assert b"I am " in stored
    assert b"kim@" not in stored
    assert b"sk-planted" not in stored


def transcript():
    return MockLLM([lambda request: "|".join(message.content[:4] for message in request.messages)], 0.002)


@pytest.mark.parametrize("wrap", [lambda agent: agent, lambda agent: Pipeline([agent])])
async def test_messages_on_one_thread_queue_in_order(anywhere, wrap):
    agent = Agent("a", transcript())
    flow = wrap(agent).set_journal(anywhere)
    await asyncio.gather(*(flow.run(f"m{n}", thread="t") for n in range(3)), flow.run("x", thread="other"))
    assert [message.content for message in agent.llm.call_log[-1]] == ["m0", "m0", "m1", "m0|m0|m1", "m2"]
    assert ["x"] in [[message.content for message in call] for call in agent.llm.call_log]


async def test_a_cancel_during_a_tool_leaves_a_valid_history(anywhere):
    began = asyncio.Event()

    async def refund(order: str) -> str:
        if not began.is_set():
            began.set()
            await asyncio.sleep(60)
        return "paid"

    agent = clerk([refund], "A").set_journal(anywhere)
    await cancel_when(began, agent.run("first", thread="t"))
    await agent.run("second", thread="t")
    await agent.run("third", thread="t")
    history = agent.llm.call_log[-2]
    assert [message.role[0] for message in history] == list("uauatau")
    assert 'refund({"order":"A"}), outcome unknown' in history[1].content


async def test_a_waiting_run_holds_its_thread(anywhere, refund):
    agent = clerk([tool(refund, approval=True)], "A").set_journal(anywhere)
    (question,) = await pause(agent.run("first", thread="t", run_id="r"))
    with pytest.raises(RunBusyError, match="waits"):
        await agent.run("second", thread="t")
    await agent.resume("r", {question.id: True})
    await pause(agent.run("second", thread="t"))
    assert agent.llm.call_log[-1][0].content == "first"


async def seq_of(journal, run_id, kind, path):
    _, entries = await journal.read(run_id)
    return next(e.seq for e in entries if (e.status, e.kind) == ("done", kind) and e.path.endswith(path))


async def test_a_fork_pays_only_for_what_changed(journal):
    prompted = MockLLM([lambda request: request.messages[0].content])
    left, right, merge = Agent("left", prompted, "L"), Agent("right", MockLLM()), Agent("merge", MockLLM())

    async def in_a_function(task):
        return await left.run(task)

    flow = FanOutFanIn([in_a_function, right], merge).set_journal(journal)
    original = await flow.run("go", run_id="r")
    at = await seq_of(journal, "r", "model", "left")
    same = await flow.fork("r", at)
    assert (same.output, same.usage.calls) == (original.output, 1)
    for edit, calls, text in (
        ({"prompt": "NEW"}, 2, "NEW"),
        ({"model": MockLLM(["OTHER"])}, 2, "OTHER"),
        ({"result": "GIVEN"}, 1, "GIVEN"),
    ):
        forked = await flow.fork("r", at, **edit)
        assert (forked.usage.calls, text in forked.output) == (calls, True)
    left.system_prompt = "EDITED"
    assert "EDITED" in (await flow.fork("r")).output
    assert (right.llm.call_count, (await flow.resume("r")).output) == (1, original.output)


async def test_a_fork_reuses_a_call_whose_request_is_unchanged_under_a_changed_scope(journal):
    constant = say("constant", "boilerplate")

    async def append(task):
        return f"{task} {(await constant.run('always the same')).content}"

    flow = Pipeline([say("first", "summary"), append]).set_journal(journal)
    await flow.run("go", run_id="r")
    forked = await flow.fork("r", await seq_of(journal, "r", "model", "first"), result="other")
    assert (forked.output, forked.usage.calls, constant.llm.call_count) == ("other boilerplate", 0, 1)


async def test_a_resumed_result_lists_each_reply_once(anywhere, refund):
    flow = Pipeline([say("first", "x"), clerk([tool(refund, approval=True)], "A")]).set_journal(anywhere)
    (question,) = await pause(flow.run("go", run_id="r"))
    result = await flow.resume("r", {question.id: True})
    assert [reply.name for reply in result.messages] == ["first", "clerk"]


async def test_a_fork_asks_before_a_side_effect_and_inherits_no_approval(journal, refund):
    flow = Pipeline([say("first", "summary"), clerk([tool(refund, approval=True)], "A")]).set_journal(journal)
    (question,) = await pause(flow.run("go", run_id="r"))
    await flow.resume("r", {question.id: True})
    at = await seq_of(journal, "r", "model", "first")
    assert (await flow.fork("r", at)).output == "refunded A"
    (approval,) = await pause(flow.fork("r", at, result="other", new_run_id="f"))
    (repeat,) = await pause(flow.resume("f", {approval.id: True}))
    assert (approval.kind, repeat.kind, len(refund.paid)) == ("approval", "repeat", 1)
    assert (await flow.resume("f", {repeat.id: UseResult("as before")})).output == "as before"
    tool_step = await seq_of(journal, "r", "tool", "clerk")
    assert (await flow.fork("r", tool_step, result="card expired")).output == "card expired"
    assert len(refund.paid) == 1


async def test_a_fork_of_a_fork_still_knows_the_side_effect(journal, refund):
    flow = Pipeline([say("first", "summary"), clerk([refund], "A")]).set_journal(journal)
    await flow.run("go", run_id="r")
    await flow.fork("r", new_run_id="f")
    at = await seq_of(journal, "f", "model", "first")
    (question,) = await pause(flow.fork("f", at, result="other"))
    assert (question.kind, len(refund.paid)) == ("repeat", 1)
