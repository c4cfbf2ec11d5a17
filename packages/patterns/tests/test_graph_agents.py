"""Agents, tools and patterns in graphs, and graphs in patterns."""

import operator
from types import SimpleNamespace
from typing import Annotated, TypedDict

import pytest
from pydantic import BaseModel

from stretto_patterns import (
    END,
    START,
    Agent,
    Approve,
    ConfigError,
    Graph,
    GuardrailError,
    LimitExceededError,
    MemoryJournal,
    Message,
    MessagesState,
    MockLLM,
    PIIGuard,
    Pipeline,
    RunPaused,
    ToolCall,
    ToolError,
    tool,
)
from stretto_patterns.guardrails import ContentGuard
from stretto_protocols import ModelRequest, ProviderUnavailableError


class Verdict(BaseModel):
    score: int


class Essay(TypedDict, total=False):
    topic: str
    draft: str
    verdict: Verdict
    topics: list[str]
    notes: Annotated[list[str], operator.add]


@pytest.fixture(params=["memory", "journal"])
def journal(request):
    return MemoryJournal() if request.param == "journal" else None


def in_line(graph):
    names = [START, *graph.nodes, END]
    for source, target in zip(names, names[1:], strict=False):  # noqa: RUF007
        graph.add_edge(source, target)
    return graph


def texts(messages):
    return [message.content for message in messages]


async def test_agents_and_patterns_read_and_write_keys(journal):
    graph = Graph(Essay).set_journal(journal)
    graph.add_node("write", Pipeline([Agent("w", MockLLM()), str.upper]), input="topic", output="draft")
    judge = Agent("judge", MockLLM([{"score": 7}]), output_type=Verdict)
    graph.add_node(judge, input=lambda state: f"Rate {state['draft']}", output="verdict")
    graph.add_node(Agent("each", MockLLM()), over="topics", output="notes")
    final = await in_line(graph).invoke({"topic": "tea", "topics": ["a", "b"]})
    assert (final["draft"], final["verdict"]) == ("[MOCK] TEA", Verdict(score=7))
    assert final["notes"] == ["[mock] a", "[mock] b"]
    assert judge.llm.call_log[0][-1].content == "Rate [MOCK] TEA"


async def test_a_graph_nests_in_a_pattern_and_streams_from_it(journal):
    graph = Graph(Essay, input="topic", output="draft").add_node(Agent("w", MockLLM(price=(1, 1))))
    flow = Pipeline([str.title, in_line(graph), str.upper]).set_journal(journal)
    chunks = [chunk async for chunk in flow.stream("tea")]
    assert chunks[-1].result.output == "[MOCK] TEA"
    assert chunks[-1].result.usage.calls == 1
    assert "".join(c.content for c in chunks if (c.agent_name, c.chunk_type) == ("w", "text")) == "[mock] Tea"
    assert tuple(flow.call_range()) == (1, 1)
    assert "subgraph" in flow.to_mermaid()


async def test_text_needs_keys_and_an_answer():
    with pytest.raises(ConfigError, match="input=..., output=..."):  # noqa: RUF043
        await in_line(Graph(Essay).add_node("a", lambda state: None)).run("tea")
    with pytest.raises(ConfigError, match="without writing its output key 'draft'"):
        await in_line(Graph(Essay, input="topic", output="draft").add_node("a", lambda state: None)).run(
            "tea"
        )
    with pytest.raises(ConfigError, match="Say which keys 'w' reads"):
        Graph(Essay).add_node(Agent("w", MockLLM()))


async def test_an_agent_hears_the_others_as_input():
    second = Agent("second", MockLLM(["two"]))
    graph = in_line(Graph().add_node(Agent("first", MockLLM(["one"]))).add_node(second))
    final = await graph.invoke({"messages": [("user", "hi")]})
    assert [(message.name, message.content) for message in final["messages"][1:]] == [
        ("first", "one"),
        ("second", "two"),
    ]
    assert second.llm.call_log == [[Message.user("hi"), Message.user("[first]\none")]]


async def test_a_hand_off_ends_the_turn_without_another_call(journal):
    triage = Agent("triage", MockLLM([ToolCall("transfer_to_billing"), "Hello."]))
    billing = Agent("billing", MockLLM(["Refunded."]), description="Handles money.")
    graph = Graph().add_node(triage, handoffs=["billing"]).add_node(billing).set_journal(journal)
    graph.add_edge(START, "triage").add_edge("billing", END)
    assert (await graph.run("I paid twice")).output == "Refunded."
    assert triage.llm.call_count == 1
    assert "Handles money." in triage.llm.last_request.tools[0].description
    assert texts(billing.llm.call_log[0]) == ["I paid twice"]
    assert (await graph.run("Hi")).output == "Hello."


async def test_two_agents_handing_off_forever_is_a_named_stop():
    graph = Graph().add_edge(START, "a")
    for name, other in ("ab", "ba"):
        graph.add_node(Agent(name, MockLLM([ToolCall(f"transfer_to_{other}")])), handoffs=[other])
    with pytest.raises(LimitExceededError, match=r"a -> b.*max_handoffs=25") as caught:
        await graph.run("hi")
    assert (caught.value.limit, caught.value.usage.calls) == ("max_handoffs", 26)


async def test_a_list_of_tools_answers_the_last_messages_calls(journal):
    def add(a: int, b: int) -> int:
        return a + b

    adder, llm = tool(add), MockLLM([ToolCall("add", {"a": 1, "b": 2}), "Three."])

    async def think(state):
        return {"messages": [(await llm.generate(ModelRequest(state["messages"], [adder.spec]))).message]}

    graph = Graph().add_node(think).add_node("tools", [adder]).set_journal(journal)
    graph.add_edge(START, "think").add_edge("tools", "think")
    graph.add_conditional_edge("think", lambda state: "tools" if state["messages"][-1].tool_calls else END)
    assert texts((await graph.invoke({"messages": "1+2?"}))["messages"]) == ["1+2?", "", "3", "Three."]


async def test_a_tool_node_waits_for_approval_and_keeps_its_type(journal):
    calls = []

    @tool(approval=True)
    def rate(topic: str) -> Verdict:
        calls.append(topic)
        return Verdict(score=len(topic))

    graph = in_line(Graph(Essay).add_node(rate, output="verdict")).set_journal(journal)

    async def answered(answer):
        with pytest.raises(RunPaused) as pause:
            await graph.invoke({"topic": "tea", "draft": "unused"})
        assert pause.value.pending[0].arguments == {"topic": "tea"}
        return await graph.resume(pause.value.run_id, {pause.value.pending[0].id: answer})

    assert (await answered(Approve({"topic": "coffee"})))["verdict"] == Verdict(score=6)
    with pytest.raises(ToolError, match="rejected"):
        await answered(False)
    assert calls == ["coffee"]


async def test_a_retry_does_not_repeat_a_tool_that_ran(journal):
    paid = []

    def pay() -> str:
        paid.append(1)
        return "paid"

    llm = MockLLM([ToolCall("pay"), ProviderUnavailableError("down"), "Done."])
    graph = Graph().add_node(Agent("clerk", llm, tools=[pay]), retries=1, retry_delay=0).set_journal(journal)
    assert (await in_line(graph).run("pay", run_id="r")).output == "Done."
    assert (paid, llm.call_count) == ([1], 3)


class Chat(MessagesState, total=False):
    turns: Annotated[int, operator.add]
    user_name: str


async def test_a_thread_carries_the_conversation_once_and_the_remembered_keys(journal):
    llm = MockLLM(["one", "two", "three"])
    graph = Graph(Chat, remember=["turns", "user_name"]).set_journal(journal)
    in_line(graph.add_node(Agent("bot", llm)).add_node("count", lambda state: {"turns": 1}))
    await graph.invoke({"messages": ["a"], "user_name": "Ada"}, thread="t")
    await graph.run("b", thread="t")
    final = await graph.invoke({"messages": ["c"], "turns": 10}, thread="t")
    assert texts(llm.call_log[-1]) == ["a", "one", "b", "two", "c"]
    assert (len(final["messages"]), final["turns"], final["user_name"]) == (6, 13, "Ada")
    assert (await graph.invoke({"messages": ["z"]}, thread="other"))["turns"] == 1


async def test_guards_cover_a_state_on_its_way_in_and_out():
    journal, mail = MemoryJournal(), "ada@example.com"
    graph = in_line(Graph(Essay).add_node("a", lambda state: {"notes": [state["topic"], f"or {mail}"]}))
    graph.set_guardrails(PIIGuard(redact=True))
    chunks = [chunk async for chunk in graph.set_journal(journal).stream({"topic": mail}, run_id="r")]
    assert len(chunks[-1].result["notes"]) == 2
    assert mail not in repr(chunks) + repr((await journal.read("r"))[0])
    with pytest.raises(GuardrailError):
        await graph.set_guardrails(ContentGuard(deny_words=["tea"])).invoke({"topic": "", "topics": ["tea"]})


async def test_a_guarded_subgraph_passes_on_only_guarded_writes():
    inner = in_line(Graph(Essay).add_node("a", lambda state: {"notes": ["ada@example.com"]}))
    outer = in_line(Graph(Essay).add_node("inner", inner.set_guardrails(PIIGuard(redact=True))))
    (note,) = (await outer.invoke({}))["notes"]
    assert "@" not in note


@pytest.mark.live
async def test_on_a_real_model(live_url, live_model_name):
    providers = pytest.importorskip("stretto_providers")
    llm = providers.model(f"openai:{live_model_name}", base_url=f"{live_url}/v1", api_key="none")
    graph = Graph().add_node(Agent("first", llm, "Answer in one word.", max_tokens=100, temperature=0))
    graph.add_node(Agent("second", llm, "Repeat the answer in one word.", max_tokens=100, temperature=0))
    result = await in_line(graph).run("What is the capital of France?")
    assert result.output
    assert (result.usage.calls, [message.name for message in result.messages]) == (2, ["first", "second"])


@pytest.mark.parametrize(
    ("kind", "last"),
    [
        (list, Message.assistant("two", "bot")),
        (list[str], "two"),
        (list[dict], {"role": "assistant", "content": "two", "name": "bot"}),
    ],
)
async def test_a_conversation_keeps_the_form_it_is_declared_in(journal, kind, last):
    class Loose(TypedDict):
        messages: Annotated[kind, operator.add]

    llm = MockLLM(["one", "two"])
    graph = in_line(Graph(Loose).add_node(Agent("bot", llm))).set_journal(journal)
    assert (await graph.run("a", thread="t")).output == "one"
    assert (await graph.invoke({"messages": ["b"]}, thread="t"))["messages"][-1] == last
    assert texts(llm.call_log[-1]) == ["a", "one", "b"]


async def test_a_compressor_shortens_what_the_next_agent_reads_but_not_the_state():
    head = SimpleNamespace(compress=lambda text: SimpleNamespace(compressed=text[:20]))
    long = " ".join(f"Sentence number {n} is about subject {n * 7}." for n in range(60))
    reader = Agent("reader", MockLLM(["ok"]))
    graph = Graph(Essay).add_node(Agent("w", MockLLM([long])), input="topic", output="draft")
    graph.add_node(reader, input="draft", output="notes").set_compressor(head)
    assert (await in_line(graph).invoke({"topic": "tea"}))["draft"] == long
    assert texts(reader.llm.call_log[0]) == [long[:20]]
