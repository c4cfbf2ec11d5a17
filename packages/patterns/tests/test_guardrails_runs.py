"""Guards in agents, patterns and streams."""

import random

import pytest

from stretto_patterns import (
    Agent,
    ContentGuard,
    GuardrailChain,
    GuardrailError,
    GuardrailResult,
    JudgeGuard,
    LengthGuard,
    MockLLM,
    PIIGuard,
    Pipeline,
    SecretGuard,
    StreamChunk,
    ToolCall,
)
from stretto_patterns.guarding import guard_stream

PIECES = [
    *["ada@example.com", "415-555-2671", "+44 20 7946 0958", "4111 1111 1111 1111", "555 0100", "12", "call"],
    *["GB82 WEST 1234 5698 7654 32", "10.0.0.1", "2001:db8::1", "office", "order", "Main Street", "\\n"],
    *["ghp_" + "a1B2" * 9, "password:", '"two words"', "Bearer", "x9Y8z7W6v5U4t3", "open sesame"],
    *["-----BEGIN PRIVATE KEY-----\n" + "Ab1" * 9 + "\n-----END PRIVATE KEY-----", "assume", "top", "class"],
    "a stretch of plain words that says nothing at all, and goes on for a while",
]


class Doubler:
    """A user's guard: it has only a `lookback`, and a second pass would change the text again."""

    lookback = 4

    def check(self, content):
        return GuardrailResult(True, sanitized_content=content.replace("call", "call call"))


def streamed(guards, text, rng):
    chunks, position = [], 0
    sink = guard_stream(chunks.append, guards)
    while position < len(text):
        size = rng.choice([1, 1, 2, 5, 30])
        sink(StreamChunk(text[position : position + size], step_id="a"))
        position += size
    sink(StreamChunk(text, chunk_type="stage_complete", step_id="a"))
    assert "restart" not in [chunk.chunk_type for chunk in chunks], text
    return [chunk.content for chunk in chunks if chunk.chunk_type == "text"]


def random_text(rng):
    return "".join(
        rng.choice(PIECES) + rng.choice(["", " ", " ", ". ", "\n"]) for _ in range(rng.randint(1, 14))
    )


def test_any_chunking_gives_the_guarded_answer():
    rng = random.Random(1)
    guards = [PIIGuard(), SecretGuard(secrets=["open sesame"]), LengthGuard(150, truncate=True), Doubler()]
    for _ in range(400):
        chain, text = GuardrailChain(rng.sample(guards, rng.randint(1, 3))), random_text(rng)
        assert "".join(streamed([chain], text, rng)) == (chain.check(text).sanitized_content or text)


@pytest.mark.parametrize(
    ("guard", "blocked"),
    [
        (ContentGuard(["ass", "top secret"]), "top" + " \u200b" * 40 + "secret"),
        (ContentGuard(deny_patterns=["X[0-9]{20}"], lookback=21), "X" + "7" * 20),
        (PIIGuard(False, kinds=["ssn"]), "536-22-1234"),
        (SecretGuard(False), "password: 'a b c d e'"),
    ],
)
def test_blocked_text_is_never_sent(guard, blocked):
    rng = random.Random(2)
    for _ in range(50):
        before = "We assume a class. " * rng.randrange(6)
        assert "".join(streamed([guard], before + "End", rng)) == before + "End"
        sent = "".join(streamed([guard], f"{before}{blocked} {random_text(rng)}", rng))
        assert (before + "password: '").startswith(sent)


def test_text_flows_early_and_the_work_is_linear():
    class Counting(PIIGuard):
        read = 0

        def check(self, content):
            self.read += len(content)
            return super().check(content)

    guard, text = Counting(), "Some plain words for ada@example.com here. " * 2000
    pieces = streamed([guard], text, random.Random(3))
    assert len(pieces[0]) < 40
    assert guard.read < 40 * len(text)


def guarded(kind, agent, guards):
    return (agent if kind == "agent" else Pipeline([agent])).set_guardrails(guards)


@pytest.mark.parametrize("kind", ["agent", "pipeline"])
async def test_all_four_stages_are_cleaned(kind):
    seen = []

    def look_up(who: str) -> str:
        """Look someone up."""
        seen.append(who)
        return "Reach her at 415-555-2671"

    class Spy:
        lookback = 0

        def check(self, content):
            seen.append(content)
            return GuardrailResult(True)

    llm = MockLLM([ToolCall("look_up", {"who": "bob@example.com"}), "Her SSN is 536-22-1234, I think."])
    flow = guarded(kind, Agent("a", llm, tools=[look_up]), [GuardrailChain([PIIGuard(), Spy()])])
    chunks = [chunk async for chunk in flow.stream("I am at 10.1.2.3")]
    answer = "Her SSN is [REDACTED-SSN], I think."
    assert {"I am at [REDACTED-IP]", "[REDACTED-EMAIL]", "Reach her at [REDACTED-PHONE]", answer} <= set(seen)
    assert "".join(chunk.content for chunk in chunks if chunk.chunk_type == "text") == answer
    assert {"tool_call", "tool_result"} <= {chunk.chunk_type for chunk in chunks}
    for private in ("10.1.2.3", "bob@", "555-2671", "536-22"):
        assert private not in repr(chunks) + repr(seen)


@pytest.mark.parametrize("kind", ["agent", "pipeline"])
@pytest.mark.parametrize("stage", ["input", "tool_call", "tool_result", "output"])
async def test_each_stage_can_stop_the_run(kind, stage):
    ran = []

    def echo(text: str) -> str:
        """Repeat the text."""
        ran.append(text)
        return text

    agent = Agent("a", MockLLM([ToolCall("echo", {"text": "bomb"}), "bomb"]), tools=[echo])
    with pytest.raises(GuardrailError) as stopped:
        await guarded(kind, agent, [GuardrailChain([ContentGuard(["bomb"], stages=[stage])])]).run("bomb")
    assert (stopped.value.guard, stopped.value.stage) == ("ContentGuard", stage)
    assert bool(ran) == (stage in ("tool_result", "output"))


async def test_an_agent_guards_its_answer_once():
    chunks = [
        chunk async for chunk in Agent("a", MockLLM(["Do call me"]), guardrails=[Doubler()]).stream("Hi")
    ]
    assert "".join(chunk.content for chunk in chunks if chunk.chunk_type == "text") == "Do call call me"


@pytest.mark.parametrize(
    ("answers", "passed"),
    [(["Allow."], True), (["block"], False), (["Hmm", "allow"], True), (["I cannot allow it", "Hmm"], False)],
)
async def test_the_judge_passes_only_a_clear_allow(answers, passed):
    assert (await JudgeGuard(MockLLM(answers), "No advice.").check("Buy gold")).passed is passed


async def test_nothing_streams_before_the_judge_has_spoken():
    def advisor(verdict):
        return Agent(
            "a", MockLLM(["Buy gold now"]), guardrails=[JudgeGuard(MockLLM([verdict]), "No advice.")]
        )

    async def collect(agent):
        async for chunk in agent.stream("Hi"):
            texts.append((chunk.chunk_type, chunk.content))

    texts = []
    with pytest.raises(GuardrailError, match="breaks the policy"):
        await collect(advisor("block"))
    assert texts == []
    await collect(advisor("allow"))
    assert texts == [(kind, "Buy gold now") for kind in ("text", "stage_complete", "final")]


async def test_tool_arguments_are_read_with_their_names():
    seen = []

    def save(record: dict) -> str:
        """Save a record."""
        seen.append(record)
        return "Saved"

    record = {"phones": ["4155552671"], "password": "swordfish", "n": 4111111111111111, "order": 123456789}
    llm = MockLLM([ToolCall("save", {"record": record}), "Done"])
    await Agent("a", llm, tools=[save], guardrails=[PIIGuard(), SecretGuard()]).run("Save it")
    masks = {"phones": ["[REDACTED-PHONE]"], "password": "[REDACTED-PASSWORD]", "n": "[REDACTED-CREDIT_CARD]"}
    assert seen == [record | masks]
