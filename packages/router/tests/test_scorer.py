import json
import random
import subprocess
import sys

import pytest

from stretto_protocols import ConfigError
from stretto_router import DifficultyScorer, ModelSelector, Outcome

# Model-labelled, and none of them is in the training prompts.
EASY = [
    "What is the capital of France?",
    "What is 2+2?",
    "thanks!",
    "Translate 'good luck' into Dutch.",
    "Can you recommend a pizza place?",
    "Write hello world",
    "I bought 2 tickets for $40 each last week. How do I get a refund?",
]
HARD = [
    "Prove that the halting problem is undecidable.",
    "Prove Fermat's little theorem.",
    "Show that every finite subgroup of the multiplicative group of a field is cyclic.",
    "Implement a lock-free queue in Rust and prove that it is linearizable.",
    "Design a Byzantine fault-tolerant consensus algorithm for a financial system.",
    "Derive the posterior of a Gaussian process and analyze its computational complexity.",
]
PROSE = "The market opens on Saturdays, and people come from the villages to buy bread and flowers. " * 300


@pytest.mark.parametrize("prompt", EASY)
def test_everyday_prompts_are_easy(prompt):
    result = DifficultyScorer().score(prompt)
    assert (result.category, result.is_easy, result.is_medium, result.is_hard) == ("easy", True, False, False)


@pytest.mark.parametrize("prompt", HARD)
def test_proofs_and_systems_work_are_hard(prompt):
    assert DifficultyScorer().score(prompt).is_hard


def test_the_instruction_decides_beside_a_long_document():
    scorer = DifficultyScorer()
    assert scorer.score(f"Summarize this: {PROSE}").score <= 5
    assert scorer.score(f"{PROSE}\n{HARD[3]}").score > 5
    assert scorer.score(f"{HARD[3]}\n{PROSE}").score > 5


def test_a_language_that_it_cannot_read_is_not_taken_for_easy():
    assert not DifficultyScorer().score("Αποδείξτε ότι υπάρχουν άπειροι πρώτοι αριθμοί.").is_easy


def test_any_text_has_a_score():
    rng, scorer = random.Random(0), DifficultyScorer()
    pieces = [
        "",
        " ",
        "\n",
        "A. ",
        "B) ",
        "3.5",
        ".",
        "²",
        "٣.٣",
        "\ud800",
        "\0",
        "İ",
        "证",
        "🙂",
        "prove ",
        "9" * 50,
    ]
    for _ in range(300):
        result = scorer.score("".join(rng.choices(pieces, k=rng.choice([0, 1, 5, 40, 900]))))
        assert 0 < result.value < 1
        assert 1 <= result.score <= 10


def test_the_middle_of_a_huge_prompt_is_not_read():
    scorer = DifficultyScorer()
    assert scorer.score(PROSE + "prove " * 10**6 + PROSE) == scorer.score(PROSE + PROSE)


def test_custom_signals_move_the_score_and_are_reported():
    plain = DifficultyScorer()
    scorer = DifficultyScorer(
        {"regulated": lambda task: "HIPAA" in task, "faq": lambda task: -("FAQ" in task)}
    )
    assert scorer.score("Is it HIPAA?").score >= plain.score("Is it HIPAA?").score + 3
    assert scorer.score("Is it HIPAA?").signals["regulated"] == 1
    assert scorer.score("FAQ " + HARD[0]).value < plain.score("FAQ " + HARD[0]).value
    assert scorer.score(EASY[0]).value == plain.score(EASY[0]).value


@pytest.mark.parametrize("value", [None, "high", float("nan")])
def test_a_signal_must_return_a_number(value):
    with pytest.raises(ConfigError, match="'mine' must return a number"):
        DifficultyScorer({"mine": lambda task: value}).score("Hi")


def test_fit_learns_what_the_shipped_scorer_does_not_know(tickets):
    fresh = tickets(400, seed=2)
    fitted = DifficultyScorer().fit(tickets(200, seed=1))
    assert ModelSelector(scorer=fitted).curve(fresh).apgr > 0.72
    assert fitted.score(HARD[0]).value > fitted.score("A question about the colour of my rug.").value
    assert DifficultyScorer().score(fresh[0].prompt) != fitted.score(fresh[0].prompt)


def test_a_curve_on_the_training_outcomes_is_not_flattered():
    rng = random.Random(0)
    words = [f"{a}{b}{c}" for a in "bcdfghjklm" for b in "aeiou" for c in "npqrstvwxz"]
    noise = [Outcome(" ".join(rng.sample(words, 12)), rng.random() < 0.5, 1) for _ in range(300)]
    scorer = DifficultyScorer().fit(noise)
    seen = sorted(noise, key=lambda row: scorer.score(row.prompt).value)
    assert sum(row.weak for row in seen[:100]) > 80  # it has memorised the noise
    assert ModelSelector(scorer=scorer).curve(noise).apgr == pytest.approx(0.5, abs=0.06)


def test_a_saved_scorer_gives_the_same_scores_and_holds_no_prompt(tickets, tmp_path):
    rows, path = tickets(60, seed=1), tmp_path / "scorer.json"
    rows += [Outcome("Ask Zebulonia about it", 0, 1)] * 2
    scorer = DifficultyScorer().fit(rows)
    scorer.save(path)
    loaded = DifficultyScorer.load(path)
    for prompt in [rows[0].prompt, *HARD]:
        assert loaded.score(prompt) == scorer.score(prompt)
        assert loaded.score_unseen(prompt) == scorer.score_unseen(prompt)
    assert "zebulonia" not in path.read_text().lower()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "Expecting value"),
        ("{}", "no 'format'"),
        (json.dumps({"format": "stretto-difficulty", "version": 9}), "9"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ConfigError, match=f"bad.json is not a scorer.*{cause}"):
        DifficultyScorer.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no outcomes"),
        ([("a", 0, 1)] * 30, "at least 20 different prompts"),
        ([(f"q{n}", 1, 1) for n in range(30)], "nothing to fit"),
        ([("a", 0, 1), {"prompt": "b", "weak": 1}], "Outcome 2 needs"),
        ([{"prompt": "b", "weak": "1", "strong": 1}], "Outcome 1: 'weak' must be a number"),
        ([{"prompt": "b", "weak": 1, "strong": 1, "weak_cost": 1}], "'strong_cost' must be a number"),
    ],
)
def test_fit_explains_unusable_outcomes(rows, message):
    with pytest.raises(ConfigError, match=message):
        DifficultyScorer().fit(rows)


def test_scoring_loads_no_price_list_and_is_the_same_in_every_process():
    code = (
        "import sys, stretto_router as r\n"
        f"print(r.DifficultyScorer().score({HARD[2]!r}).value, 'genai_prices' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output.split() == [str(DifficultyScorer().score(HARD[2]).value), "False"]
