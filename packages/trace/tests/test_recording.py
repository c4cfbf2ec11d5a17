import asyncio
import json
import subprocess
import sys
from datetime import datetime

import pytest

from stretto_patterns import (
    Agent,
    Approve,
    FanOutFanIn,
    MockLLM,
    Pattern,
    RunPaused,
    ToolCall,
    ask,
    step,
    tool,
)
from stretto_protocols import ProviderUnavailableError, register_secret, was_replayed
from stretto_trace import CostTracker, Journal, Recorder, Recording, RecordingError, TraceEventBus

pytest_plugins = ["pytester"]


@pytest.fixture(autouse=True)
def _not_in_ci(monkeypatch):
    monkeypatch.delenv("CI", raising=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recordings" / "calls.json"


@pytest.fixture
def twice(path):
    """Records `scenario(llm)`, then plays it. `llm(...)` makes a mock that answers only the first time."""

    async def run(scenario, **options):
        with Recording(path, **options) as recording:
            first = await scenario(MockLLM)
        assert recording.is_recording
        with Recording(path, **options):
            second = await scenario(lambda *_, price=None, **__: MockLLM([], strict=True, price=price))
        assert second == first
        return second

    return run


def billing(llm, paid, prompt="Be kind.\nBe brief.", **options):
    @tool(**options)
    async def refund(order: str) -> dict:
        paid.append(order)
        return {"refunded": order}

    model = llm([ToolCall("refund", {"order": "A1"}), "Done, at last \ud800\0."], price=(3, 15))
    return Agent("billing", model, prompt, tools=[refund])


@pytest.mark.parametrize(("real_tools", "runs"), [(False, 1), (True, 2), (["refund"], 2), (["other"], 1)])
async def test_a_playback_has_the_same_answer_and_cost(twice, path, real_tools, runs):
    paid = []

    async def scenario(llm):
        tracker = CostTracker()
        reply = await billing(llm, paid).set_cost_tracker(tracker).run("Refund A1")
        return reply.content, reply.usage, tracker.total_cost

    _, usage, tracked = await twice(scenario, real_tools=real_tools)
    assert usage.cost == pytest.approx(tracked)
    assert tracked > 0
    assert len(paid) == runs
    assert path.read_text().count("Be brief.") == 1


async def test_streams_and_failures_are_played_as_they_came(twice):
    async def scenario(llm):
        agent = Agent("a", llm([ProviderUnavailableError("down", status=503), "one two three"]))
        with pytest.raises(ProviderUnavailableError, match="down") as caught:
            await agent.run("hi")
        chunks = [chunk.content async for chunk in agent.stream("hi") if chunk.chunk_type == "text"]
        return caught.value.status, was_replayed(caught.value), chunks

    assert await twice(scenario) == (503, False, ["one ", "two ", "three"])


async def test_an_approval_is_still_asked_and_its_edit_is_checked(twice, path, tmp_path):
    paid = []

    async def scenario(llm, order="B2"):
        agent = billing(llm, paid, approval=True).set_journal(Journal(tmp_path / "runs.db"))
        with pytest.raises(RunPaused) as pause:
            await agent.run("Refund A1")
        answers = {pause.value.pending[0].id: Approve({"order": order})}
        return (await agent.resume(pause.value.run_id, answers)).content

    await twice(scenario)
    with pytest.raises(RecordingError, match=r"(?s)-.*B2.*\+.*C3"), Recording(path):
        await scenario(MockLLM, "C3")
    assert paid == ["B2"]


async def test_parallel_calls_get_their_own_answers_in_their_first_order(twice):
    class Race(Pattern):
        def __init__(self, llm):
            self.agents = [Agent("same", llm([f"after {n}"], delay=n / 100)) for n in (3, 1, 2)]
            self.slow = Agent("slow", llm(["never"], delay=60))

        async def _execute(self, ctx):
            loser = asyncio.create_task(self.slow.run("go"))
            tasks = [asyncio.create_task(agent.run("go")) for agent in self.agents]
            arrived = [(await each).content for each in asyncio.as_completed(tasks)]
            assert loser.cancel()
            return repr([arrived, [task.result().content for task in tasks]])

    async def scenario(llm):
        return (await Race(llm).run("go")).output

    assert await twice(scenario) == repr(
        [["after 1", "after 2", "after 3"], ["after 3", "after 1", "after 2"]]
    )


async def test_calls_inside_tools_outside_runs_and_on_other_threads(twice):
    ran = []

    async def scenario(llm):
        async def mail() -> str:
            ran.append("mail")
            return await llm(["Dear customer"]).complete("Write a mail")

        @tool(idempotent=True)
        async def clarify() -> str:
            return await llm(["noted"]).complete(await ask("Which order?"))

        helper = Agent("helper", llm(["helped"]))
        script = [ToolCall("mail"), ToolCall("helper", {"task": "x"}), ToolCall("clarify"), "done"]
        agent = Agent("a", llm(script), tools=[mail, helper, clarify])
        with pytest.raises(RunPaused) as pause:
            await agent.run("go")
        reply = await agent.resume(pause.value.run_id, {pause.value.pending[0].id: "A1"})
        elsewhere = await asyncio.to_thread(Agent("b", llm(["threaded"])).run_sync, "go")
        return reply.content, reply.usage, elsewhere.content, await llm(["bare"]).complete("hi")

    content, usage, *others = await twice(scenario)
    assert (content, usage.calls, others, ran) == ("done", 7, ["threaded", "bare"], ["mail"])


async def test_named_steps_are_recorded_too(twice):
    def now() -> datetime:
        return datetime.now()

    class Dated(Pattern):
        async def _execute(self, ctx):
            return await self.agent.run((await step("now", now)).isoformat())

    async def scenario(llm):
        flow = Dated()
        flow.agent = Agent("a", llm())
        return (await flow.run("go")).output

    await twice(scenario, steps=["now"])


async def test_changed_missing_and_extra_calls_fail(path):
    with Recording(path):
        await billing(MockLLM, []).run("Refund A1")
    with pytest.raises(RecordingError) as caught, Recording(path):
        await billing(MockLLM, [], "Be kind.\nBe thorough.").run("Refund A1")
    changed = [line for line in str(caught.value).splitlines() if line[:2] in ("- ", "+ ")]
    assert [("brief" in line, "thorough" in line) for line in changed] == [(True, False), (False, True)]
    with pytest.raises(RecordingError, match="3 of the 3 calls"), Recording(path):
        pass

    async def swallow_an_extra_call():
        await billing(MockLLM, []).run("Refund A1")
        await asyncio.gather(MockLLM().complete("more"), return_exceptions=True)

    with pytest.raises(RecordingError, match="one more"), Recording(path):
        await swallow_an_extra_call()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("<<<<<<< HEAD", "cannot be read"),
        ("[]", "cannot be read"),
        ('{"format": "stretto-recording", "version": 2}', "Upgrade"),
    ],
)
def test_an_unreadable_file_is_refused(tmp_path, text, reason):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(RecordingError, match=reason), Recording(tmp_path / "r.json"):
        pass


async def test_no_secret_reaches_the_file(path, monkeypatch):
    secrets = ["registered-12345", "from-the-environment", "sk-" + "a1" * 20, "Ann Smith"]
    register_secret(secrets[0])
    monkeypatch.setenv("CRM_TOKEN", secrets[1])

    class Spelling(MockLLM):
        async def respond(self, request, emit):
            reply = await super().respond(request, None)
            for letter in reply.message.content:
                emit(letter)
            return reply

    for _ in range(2):
        with Recording(path, redact=lambda text: text.replace("Ann Smith", "NAME")):
            assert [chunk async for chunk in Agent("a", Spelling()).stream(" ".join(secrets))]
    stored = path.read_text() + "".join(json.loads(path.read_text())["calls"][0]["chunks"])
    assert [secret for secret in secrets if secret in stored] == []


async def test_a_real_provider_is_played_with_no_call_and_no_key(path, loopback):
    from stretto_providers import model

    body = {
        "id": "m",
        "content": [{"type": "text", "text": "Paris. planted-key-123"}],
        "usage": {"input_tokens": 1000, "output_tokens": 100},
        "stop_reason": "end_turn",
    }
    only_answer = [(200, "application/json", json.dumps(body))]
    url = loopback(lambda request: only_answer.pop())
    with Recording(path):
        await Agent("a", model("anthropic:m", base_url=url, api_key="planted-key-123", price=(1, 10))).run(
            "Capital?"
        )
    assert "planted" not in path.read_text()
    with Recording(path):
        reply = await Agent("a", model("anthropic:m", base_url=url, price=(1, 10))).run("Capital?")
    assert (reply.content, reply.usage.cost) == ("Paris. [secret]", pytest.approx(0.002))


def test_the_plugin_records_once_and_never_unasked_in_ci(pytester, monkeypatch):
    pytester.makepyfile(
        test_app="""
        import os, pytest
        from stretto_patterns import Agent, MockLLM

        @pytest.mark.recorded
        @pytest.mark.parametrize("question", ["a/b", "A/B"])
        def test_it(question):
            agent = Agent("a", MockLLM([os.environ["SAYS"]]), os.environ.get("PROMPT_TEXT", "Old."))
            assert os.environ.get("SKIP_CALL") or agent.run_sync(question).content == "right"
        """
    )

    def run(*arguments, **variables):
        with monkeypatch.context() as patch:
            for name, value in {"SAYS": "wrong", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}.items():
                patch.setenv(name, value)
            return pytester.runpytest("-p", "stretto", "--strict-markers", *arguments)

    run(SAYS="right", CI="true").stdout.fnmatch_lines(["*no recording*--stretto-record=new*", "*2 failed*"])
    run().assert_outcomes(failed=2)
    assert not (pytester.path / "recordings").exists()
    run(SAYS="right").stdout.fnmatch_lines(["stretto: recorded *test_app/test_it-a-b-*.json", "*2 passed*"])
    run(CI="true").assert_outcomes(passed=2)
    run(PROMPT_TEXT="New.").stdout.fnmatch_lines(["-*Old.*", "+*New.*", "*2 failed*"])
    run(SKIP_CALL="1").stdout.fnmatch_lines(["*1 of the 1 calls*", "*2 failed*"])
    run("--stretto-record=all", SAYS="right", PROMPT_TEXT="New.", CI="true").assert_outcomes(passed=2)
    run(PROMPT_TEXT="New.").assert_outcomes(passed=2)


def test_the_plugin_imports_nothing_else_of_ours():
    code = "import sys, stretto_trace.pytest_plugin; print(*sorted(m for m in sys.modules if 'stretto' in m))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert [name for name in loaded.split() if name.startswith("stretto")] == [
        "stretto_trace",
        "stretto_trace.pytest_plugin",
    ]


async def test_a_recorder_takes_calls_by_hand_and_from_a_flow(tmp_path):
    bus, events = TraceEventBus(), []
    bus.subscribe(events.append)
    recorder = Recorder(bus)
    recorder.start("pipeline")
    recorder.record_llm_call("by hand", [{"role": "user", "content": "sk-" + "a1" * 20}], "hi", {"n": 1})
    result = await recorder.attach(FanOutFanIn([billing(MockLLM, [])])).run("Refund A1")
    recorder.end(result.output)
    recorder.save(tmp_path / "log.jsonl")
    loaded = Recorder.load(tmp_path / "log.jsonl")
    kinds = ["pattern_start", "llm_call", "llm_call", "tool_call", "llm_call", "pattern_end"]
    assert [entry.event_type for entry in loaded] == kinds
    assert (loaded[1].messages_in[0]["content"], loaded[3].metadata["arguments"]) == (
        "[secret]",
        {"order": "A1"},
    )
    assert loaded.llm_calls[2].response == recorder.llm_calls[2].response == "Done, at last \ud800\0."
    assert events[0].payload == {"agent_name": "by hand", "response": "hi", "metadata": {"n": 1}}
    assert [(event.event_type, event.run_id) for event in events[1:]] == [("llm_call", result.run_id)] * 2
    (tmp_path / "bad.jsonl").write_text('{"version": 2}')
    with pytest.raises(RecordingError, match=r"Line 1 .* version 2"):
        Recorder.load(tmp_path / "bad.jsonl")


async def test_a_full_recorder_stops_before_the_call():
    llm = MockLLM()
    agent = Recorder(max_entries=1).attach(Agent("a", llm))
    await agent.run("one")
    with pytest.raises(Exception, match="max_entries=1"):
        await agent.run("two")
    assert llm.call_count == 1


def test_a_recorder_takes_plain_prompts_and_loads_into_itself(tmp_path):
    recorder, other = Recorder(), Recorder()
    recorder.record_llm_call("a", "Hi", "Hello")
    recorder.record_llm_call("a", ["Hi"], "Hello")
    recorder.save(tmp_path / "log.jsonl")
    assert other.load(tmp_path / "log.jsonl") is other
    assert [call.messages_in for call in other.llm_calls] == [[{"role": "user", "content": "Hi"}]] * 2
