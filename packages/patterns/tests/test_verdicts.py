"""What models really say, and what is read from it."""

import random
from itertools import product

import pytest

from stretto_patterns import Approval, Choice, Entries, Plan, Score, Vote

DRESSINGS = ["{}", "{}.", "**{}**", '"{}"', "`{}`", "  {}\n", "# {}", "- {}", "_{}_!"]
CASES = [str.lower, str.upper, str.title]
ROUTES = Choice(["Tech", "billing", "billing_dispute", "sales"])
PLAN = Plan(["researcher", "Fact Checker"], max_assignments=3)


def test_a_label_is_read_in_any_dress_and_case():
    for label, dress, case in product(ROUTES.labels, DRESSINGS, CASES):
        assert ROUTES.read(dress.format(case(label))) == label


@pytest.mark.parametrize(
    "text",
    [
        "The category is billing",
        '{"route": "billing"}',
        '```json\n{"category": "Billing", "why": "not tech"}\n```',
        "billing\n\nAlthough tech could also help.",
        "Tech handles crashes and sales handles quotes.\n**Route:** billing",
        "This is not a tech issue, it's billing.",
        "Not tech, sales or billing dispute. Billing.",
        "It isn't about tech so billing",
        "Billing rather than tech.",
        "Tech? No. Billing.",
        "Tech is not relevant here; billing is.",
        "It has nothing to do with tech. Send it to billing.",
        "The biotech firm has a billing question.",
        "这是billing问题",
    ],
)
def test_a_route_is_found_in_prose(text):
    assert ROUTES.read(text) == "billing"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "shipping",
        "technically unknown",
        "tech or billing",
        "Not billing.",
        "Billing is not the right route.",
        "I don't know whether it is billing",
        "Is this a billing question?",
        "- tech\n- billing\n- sales",
        '{"route": "shipping", "second": "billing"}',
        '{"route": "tech"} or {"route": "billing"}',
    ],
)
def test_no_route_is_guessed(text):
    with pytest.raises(ValueError, match="it names"):
        ROUTES.read(text)


@pytest.mark.parametrize(
    ("labels", "text", "label"),
    [
        (["billing", "billing dispute"], "It is a billing dispute", "billing dispute"),
        (["C", "C++", "C#"], "I would use C++ here", "C++"),
        (["A", "B"], "This is a case for B", "B"),
        (["yes", "no"], "I see no problem, so yes", "yes"),
        (["yes", "no"], "No, it is too risky.", "no"),
        (["技术", "账单"], "这是账单问题", "账单"),
        (["👍", "👎"], "👎", "👎"),
    ],
)
def test_awkward_labels(labels, text, label):
    assert Choice(labels).read(text) == label


@pytest.mark.parametrize(
    "text",
    [
        *[dress.format(case("approved")) for dress, case in product(DRESSINGS[:4], CASES)],
        "Looks good. APPROVED",
        "No issues found, APPROVED.",
        "APPROVED: no changes needed",
        "APPROVED - well done",
        "The code is correct and complete APPROVED",
        "Verdict: approved",
        "This is approved.",
        "It cites the drug that was approved in 2019.\n\nAPPROVED",
        '{"feedback": "", "approved": true}',
    ],
)
def test_approval(text):
    assert Approval().read(text).approved


@pytest.mark.parametrize(
    "text",
    [
        "NOT APPROVED: unsafe",
        "**Not** approved",
        "NOT_APPROVED",
        "UNAPPROVED",
        "NOT\nAPPROVED",
        "NOT - APPROVED",
        "APPROVED WITH CONDITIONS",
        "APPROVED is not my verdict",
        "APPROVED: ❌",
        "APPROVED: Not at all",
        "Only the intro is APPROVED",
        "This can't be APPROVED yet.",
        "Far from APPROVED",
        "Almost APPROVED",
        "APPROVED: no",
        "approved = false",
        "APPROVED? Hardly.",
        "APPROVED if you add tests",
        "Once the bug is gone, APPROVED.",
        "Fix the loop, then APPROVED",
        "APPROVED, but the SQL injection must go.",
        "APPROVED. However, the total is wrong.",
        "I will say APPROVED after the fix.",
        "Intro: APPROVED\nBody: NOT APPROVED",
        "Intro: APPROVED\nBody: REJECTED",
        "The FDA approved it in 2019; cite that.",
        "Approved vendors are missing from the list.",
        "The draft ends in this line, which must go:\n> APPROVED",
        'The code returns {"approved": true} for everyone.',
        '{"feedback": "Say APPROVED.", "approved": false}',
        '{"approved": "false"}',
        "Add an example.",
        Approval().instruction,
    ],
)
def test_no_approval(text):
    assert not Approval().read(text).approved


@pytest.mark.parametrize("phrase", ["LGTM", "no issues", "Ship it!", "✅", "<ok/>"])
def test_any_stop_phrase(phrase):
    approval = Approval(phrase)
    assert approval.read(phrase).approved
    assert approval.read(f"I checked it all. {phrase}").approved
    assert not approval.read(f"I cannot say {phrase}").approved


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("SCORE: 0/10", 0),
        ("SCORE: 30/100", 3),
        ("1. Clarity fine\nOverall 9/10", 9),
        ("**Score:** 7.5", 7.5),
        ("Score: 7,5", 7.5),
        ("SCORE: 10", 10),
        ("SCORE: [8]", 8),
        ("Score (1-10): 6", 6),
        ("## Score\n: 4/10", 4),
        ("8", 8),
        ("7\nGood overall", 7),
        ("No errors found, so I give it 9/10", 9),
        ("SCORE: 8\nTotal: 3", 8),
        ("Total: 24/30", 8),
        ("| Score | 7 |", 7),
        ("The match's final score of 3-1 is right. SCORE: 9", 9),
        ("4 out of 5", 8),
        ("Rating: 85%", 8.5),
        ("SCORE: 8 - 2 typos remain", 8),
        ("Clarity score: 3\nAccuracy score: 5\nSCORE: 4", 4),
        ("Clarity: 9/10\nAccuracy: 2/10\nFinal score: 5/10", 5),
        ("Clarity 7/10. Overall I would give it a 6/10.", 6),
        ("Overall, 3 issues remain. Score: 5", 5),
        ("Previous score: 4. SCORE: 8", 8),
        ("It passes 9/10 tests. I rate it 4.", 4),
        ("I'd say 6/10. It could be 9/10 with examples.", 6),
        ("On a scale of 1 to 10, the score is 2.", 2),
        ('{"feedback": "Last score: 2", "score": 9}', 9),
        ('{"score": "7/10"}', 7),
    ],
)
def test_scores(text, score):
    assert Score().read(text).score == score


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Quite good.",
        "1. Clarity fine\n2. Needs 3 examples",
        "Written on 3/10/2024.",
        "3/4 of it is wrong",
        "SCORE: 85",
        "SCORE: 12/10",
        "SCORE: -3",
        "SCORE: 5/0",
        "SCORE: 7-8",
        "SCORE: N/A",
        "This is not a 10/10.",
        "1.\nClarity is fine",
        "SCORE: 3\nSCORE: 9",
        "Clarity: 9/10\nAccuracy: 2/10",
        '{"score": true}',
        '{"score": null}',
        '{"score": NaN}',
        Score.instruction,
    ],
)
def test_no_score_is_invented(text):
    with pytest.raises(ValueError, match=r"score|between"):
        Score().read(text)


def test_any_scale_comes_to_ten():
    rng = random.Random(1)
    for _ in range(300):
        scale = rng.choice([4, 5, 10, 20, 100])
        value = rng.randint(0, scale)
        label, link = (
            rng.choice(["SCORE:", "**Rating**:", "Overall", "Final score ="]),
            rng.choice(["/", " / ", " out of "]),
        )
        text = f"1. Fine\n2. Has {rng.randint(0, 99)} typos\n{label} {value}{link}{scale}"
        text += rng.choice(["", ".", " (ok)"])
        assert Score().read(text).score == pytest.approx(10 * value / scale), text


@pytest.mark.parametrize(
    ("text", "vote"),
    [
        *[(dress.format("Paris"), "Paris") for dress in DRESSINGS],
        ("\nParis\nIt is the capital.", "Paris"),
        ("Paris, because it is the capital", "Paris"),
        ("Paris. It is the capital.", "Paris"),
        ("Paris\nThe answer is clear from any map.", "Paris"),
        ("St. Louis", "St. Louis"),
        ("Yes, it is safe.", "Yes"),
        ("No change", "No change"),
        ("Here is my vote:\n\n**B+**", "B+"),
        ("I vote for Paris", "Paris"),
        ("The answer is 42.", "42"),
        ("Six sevens...\n**Answer:** 42", "42"),
        ("```\nC#\n```", "C#"),
        ("-5", "-5"),
        ("(B) Paris", "B"),
        ("3.14", "3.14"),
        ('{"vote": "Paris."}', "Paris"),
        ('{"vote": null}', ""),
        (" \n**", ""),
    ],
)
def test_votes(text, vote):
    assert Vote().read(text) == vote


@pytest.mark.parametrize(
    "text",
    [
        '{"assignments": [{"worker": "researcher", "subtask": "dig"}, '
        '{"worker": "Fact Checker", "subtask": "test"}]}',
        'See [1].\n```json\n[{"worker": "Researcher", "task": "dig"}, '
        '{"worker": "fact_checker", "task": "test"}]\n```',
        "Here is the plan:\n1. **Researcher**: dig\n2. fact checker - test",
    ],
)
def test_plans(text):
    assert PLAN.read(text) == [("researcher", "dig"), ("Fact Checker", "test")]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"assignments": [{"worker": "writer", "subtask": "x"}]}', "no worker 'writer'"),
        ("researcher: dig\nwriter: write", "no worker 'writer'"),
        ('{"assignments": [{"worker": "senior researcher", "subtask": "x"}]}', "no worker"),
        ('{"assignments": [{"subtask": "x"}]}', "names no worker"),
        ('{"assignments": [{"worker": "researcher", "subtask": " "}]}', "no subtask"),
        ('{"assignments": []}', "no work"),
        ("I will do it myself.", "no work"),
        ('{"assignments": [oops, {"worker": "researcher", "subtask": "x"}]}', "not valid"),
        ("researcher: dig\n" * 4, "max_assignments=3"),
    ],
)
def test_unusable_plans(text, problem):
    with pytest.raises(ValueError, match=problem):
        PLAN.read(text)


@pytest.mark.parametrize(
    ("text", "risks"),
    [
        ("world_map: flat\nrisks: none", "none"),
        ("Sure!\n- **World Map:** flat\n- **Risks**: see https://example.com", "see https://example.com"),
        ("world_map: flat\nrisks:\n- fire: high\n- flood: low", "- fire: high\n- flood: low"),
        ("world_map: flat\nrisks: this\n```\nworld_map: round\n```", "this\n```\nworld_map: round\n```"),
        ("world_map: flat\nbudget: 0\nrisks: none", "none"),
        ("```yaml\nworld_map: flat\nrisks: none\n```", "none"),
        ('world_map: flat\nrisks: {"risks": 1}', '{"risks": 1}'),
        ('{"world_map": "flat", "risks": ["fire"], "budget": 0}', ["fire"]),
    ],
)
def test_entries(text, risks):
    assert Entries(["world_map", "risks"], ["budget"]).read(text) == {"world_map": "flat", "risks": risks}


def test_entries_that_are_missing_or_contradictory():
    assert Entries(["a"]).read("Just prose.") == {"a": "Just prose."}
    assert Entries(["a", "b"], known=["b"]).read("a: 1") == {"a": "1"}
    for text, problem in [
        ("a: 1", "no value for b"),
        ("prose", "a, b"),
        ("a: 1\nb: 2\na: 3", "two different"),
    ]:
        with pytest.raises(ValueError, match=problem):
            Entries(["a", "b"]).read(text)


VERDICTS = [ROUTES, Choice(["x"], "next step"), Approval(), Score(), Vote(), PLAN, Entries(["a", "b"])]


@pytest.mark.parametrize("verdict", VERDICTS, ids=lambda verdict: verdict.noun)
def test_schemas_keep_to_the_strict_subset(verdict):
    def check(schema):
        assert schema.keys() <= {
            "type",
            "enum",
            "description",
            "items",
            "properties",
            "required",
            "additionalProperties",
        }
        if schema["type"] == "object":
            assert schema["additionalProperties"] is False
            assert schema["required"] == list(schema["properties"])
        for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
            check(inner)

    assert verdict.schema.schema["type"] == "object"
    assert verdict.schema.name.isidentifier()
    check(verdict.schema.schema)


@pytest.mark.parametrize("verdict", VERDICTS, ids=lambda verdict: verdict.noun)
def test_any_text_gives_a_verdict_or_a_value_error(verdict):
    rng = random.Random(2)
    pieces = [
        *'{}[]":,.\n/-*`? \0\1',
        "score",
        "vote",
        "approved",
        "assignments",
        "worker",
        "a",
        "7",
        "null",
        "not",
    ]
    refused = 0
    for _ in range(1000):
        try:
            verdict.read("".join(rng.choices(pieces, k=rng.randint(0, 14))))
        except ValueError:
            refused += 1
    assert refused or verdict.noun == "vote"
