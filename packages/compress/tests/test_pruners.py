"""Pruners, alone and on the patterns that they end."""

from types import SimpleNamespace

import pytest

from stretto_compress import AgentPruner, InteractionPruner, Pruning
from stretto_patterns import Agent, Debate, MockLLM, Pipeline, Swarm
from stretto_protocols import ConfigError, Message

REASON = "Given the traffic figures, the budget, the skills of the team and the deadline in spring, "


def say(name, *responses):
    return Agent(name, MockLLM(responses))


@pytest.mark.parametrize(
    "outputs",
    [
        ["Paris", "paris.", "**Paris**"],
        ["Yes", "yes."],
        ["Six times seven.\nAnswer: 42", "I added 40 and 2.\n\n**Final answer:** 42."],
        ["Yes\nIt is cheap.", "**Yes.**\nOur users keep asking."],
        ["The answer is 42.", "42 is the answer"],
        ["We should use Postgres for its transactions.", "For the transactions we should use Postgres."],
        ["<think>Or Lyon? No.</think>It is Paris.", "It is Paris."],
        ["我们应该批准这笔退款。", "我们应该批准这笔退款"],
    ],
)
def test_the_same_answer_in_other_forms_is_consensus(outputs):
    assert InteractionPruner().has_consensus(outputs, 1)
    assert not InteractionPruner(min_rounds=2).has_consensus(outputs, 1)


@pytest.mark.parametrize(
    "endings",
    [
        ("we should refund.", "we should not refund."),
        ("we shouldn't ship.", "we should ship."),
        ("we need 42 servers.", "we need 43 servers."),
        ("the margin is -5.", "the margin is 5."),
        ("we pick Postgres.", "we pick Mongo."),
        ("we pick Postgres over Mongo.", "we pick Mongo over Postgres."),
        ("I approve.", "I reject."),
        ("it is safe.", "it is unsafe."),
        ("it is possible.", "it is impossible."),
        ("yes.", "no."),
        ("the answer is A.", "the answer is B."),
        ("the answer is tea.", "the answer is coffee."),
    ],
)
def test_one_differing_point_is_no_consensus_however_alike_the_rest(endings):
    first, second = (REASON + ending for ending in endings)
    assert not InteractionPruner(0.5).has_consensus([first, first, second], 3)


def test_silence_is_no_consensus():
    assert not InteractionPruner().has_consensus([], 3)
    assert not InteractionPruner().has_consensus(["", " "], 3)


def test_agents_score_by_what_they_add():
    said = [
        ("a", "Caching cuts database latency."),
        ("b", "Caching cuts database latency."),
        ("a", "Indexes help the database too."),
    ]
    messages = [Message.user("Go."), *[Message.assistant(text, name) for name, text in said]]
    pruner = AgentPruner()
    scores = pruner.score_agents(messages, "Speed up the database")
    assert [(s.agent_name, s.score, s.message_count) for s in scores] == [("a", 1, 2), ("b", 0, 1)]
    assert pruner.should_prune(scores) == ["b"]


async def test_a_debate_ends_at_consensus_and_is_still_judged():
    events = []
    debaters = [say("a", "Use tea.", "We agree on tea."), say("b", "Use coffee.", "We agree on tea.")]
    flow = Pipeline([Debate(debaters, say("judge", "Tea."), rounds=6)]).set_pruner(InteractionPruner())
    result = await flow.set_trace_bus(SimpleNamespace(emit=events.append)).run("Which?")
    assert (result.output, [agent.llm.call_count for agent in debaters]) == ("Tea.", [2, 2])
    assert [e.payload for e in events if e.event_type == "pruning"] == [
        {"round": 2, "stopped": True, "dropped": []}
    ]


async def test_a_debate_drops_an_echo_but_not_a_dissenter_who_repeats_itself():
    pro = say(
        "pro", "Ship it for revenue.", "Ship it, since rivals move.", "Ship it, tests pass.", "Ship it now."
    )
    echo, con = say("echo", "Ship it for revenue."), say("con", "Do not ship it.")
    debate = Debate([pro, echo, con], say("judge", "Wait."), rounds=4)
    result = await debate.set_pruner(InteractionPruner(), AgentPruner()).run("Ship it?")
    assert [agent.llm.call_count for agent in (pro, echo, con)] == [4, 1, 4]
    assert (result.metadata["pruned_agents"], result.metadata["stopped_early"]) == (["echo"], False)
    assert "Position 3" in con.llm.call_log[-1][-1].content.partition("You said")[0]


async def test_a_swarm_ends_early():
    agents = [say(f"a{n}", f"Maybe {n}", "It is 7") for n in range(4)]
    result = await Swarm(agents, rounds=5).set_pruner(InteractionPruner()).run("How many?")
    assert (result.metadata["rounds"], result.metadata["stopped_early"], result.usage.calls) == (1, True, 8)


async def test_dropping_members_of_a_swarm_does_not_turn_its_vote():
    agents = [say("same", answer) for answer in ("No", "Yes", "Yes", "Yes", "No")]
    result = await Swarm(agents, rounds=4, aggregation="vote").set_pruner(AgentPruner()).run("Go?")
    assert result.output.lower() == "yes"
    assert sorted(result.metadata["tally"].values()) == [2, 3]
    assert result.usage.calls < 25


async def test_your_own_pruner_may_be_async_and_two_members_always_stay():
    class Everyone:
        async def prune(self, rounds, number, task):
            return Pruning(drop=[reply.name for reply in rounds[-1]])

    agents = [say(name, "x") for name in "abcd"]
    await Swarm(agents, rounds=3).set_pruner(Everyone()).run("go")
    assert [agent.llm.call_count for agent in agents] == [2, 2, 4, 4]


async def test_bad_pruners_and_settings_are_refused():
    swarm = Swarm([say("a", "x"), say("b", "y")])
    with pytest.raises(ConfigError, match="prune"):
        swarm.set_pruner(object())
    with pytest.raises(ConfigError, match="names from"):
        await swarm.set_pruner(SimpleNamespace(prune=lambda *_: Pruning(drop=["c"]))).run("go")
    for make in (lambda: AgentPruner(2), lambda: AgentPruner(0.3, 0), lambda: InteractionPruner(-1)):
        with pytest.raises(ConfigError):
            make()
