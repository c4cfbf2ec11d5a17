import genai_prices
import pytest

from stretto_protocols import ConfigError, ContextWindowError, Image, Message, MockLLM, ModelRequest, Schema
from stretto_router import (
    DEFAULT_MODEL_SPECS,
    Capability,
    CostEstimator,
    Curve,
    DifficultyScorer,
    ModelSelector,
    ModelSpec,
    NoCapableModelError,
    Outcome,
    RouterMiddleware,
)

EASY = "What is the capital of France?"
HARD = "Prove that the halting problem is undecidable."


@pytest.mark.parametrize("name", ["gpt-4o", "openai:gpt-4o", "openai-chat:gpt-4o", "litellm:openai/gpt-4o"])
def test_prices_are_those_of_genai_prices(name):
    bill = genai_prices.calc_price(genai_prices.Usage(input_tokens=100, output_tokens=50), "gpt-4o")
    assert CostEstimator().estimate_from_text(name, "x" * 400, 50).total_cost == pytest.approx(
        float(bill.total_price)
    )


def test_compare_lists_the_whole_catalog_cheapest_first():
    estimates = CostEstimator().compare(EASY)
    assert {estimate.model for estimate in estimates} == {spec.name for spec in DEFAULT_MODEL_SPECS}
    costs = [estimate.total_cost for estimate in estimates]
    assert costs == sorted(costs)
    assert costs[0] > 0


def test_own_prices_override_and_an_unknown_one_is_never_zero():
    estimator = CostEstimator({"mine": (1, 2), "gpt-4o": (0, 0)})
    assert estimator.estimate("mine", 10**6, 10**6).total_cost == 3
    assert [estimate.model for estimate in estimator.compare(EASY)] == ["gpt-4o", "mine"]
    with pytest.raises(ConfigError, match="No price is known for 'yours'"):
        estimator.compare(EASY, ["mine", "yours"])
    assert ModelSelector(["yours"]).select(EASY).cost_estimate is None


def test_a_bare_selector_spends_more_on_harder_work():
    selector = ModelSelector()
    easy, hard = selector.select(EASY), selector.select(HARD)
    assert easy.model == CostEstimator().compare(EASY)[0].model
    assert hard.cost_estimate.total_cost > 5 * easy.cost_estimate.total_cost
    assert hard.model in hard.reason
    assert hard.model in easy.alternatives
    assert selector.select(EASY, Capability.MATH).excluded[easy.model] == "lacks math"


def test_listed_context_windows_rule_models_out():
    choice = ModelSelector(["gpt-4o-mini", "gpt-4.1-mini"]).select("hello " * 100_000)
    assert choice.model == "gpt-4.1-mini"
    assert "gpt-4o-mini holds 128,000 tokens" in choice.reason


def test_models_are_ranked_by_price_whatever_their_order(mock):
    router = RouterMiddleware({"big": mock(price=(9, 9)), "small": mock(price=(1, 1))})
    assert [router.select(task).model for task in (EASY, HARD)] == ["small", "big"]


def test_free_stand_ins_are_ranked_by_their_names():
    router = RouterMiddleware({"gpt-4o": MockLLM(), "gpt-4o-mini": MockLLM()})
    assert [router.select(task).model for task in (EASY, HARD)] == ["gpt-4o-mini", "gpt-4o"]


def test_models_without_a_price_keep_their_order(mock):
    async def local(messages):
        return "ok"

    router = RouterMiddleware({"local": local, "hosted": mock()})
    assert [router.select(task).model for task in (EASY, HARD)] == ["local", "hosted"]
    assert router.select(EASY).cost_estimate is None


def test_specs_outrank_the_price_order(mock):
    selector = ModelSelector([ModelSpec("new", max_difficulty=10), ModelSpec("old", max_difficulty=4)])
    router = RouterMiddleware({"new": mock(price=(1, 1)), "old": mock(price=(9, 9))}, selector=selector)
    assert router.select(HARD).model == "new"


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (ModelRequest([Message.user(EASY, Image("data:image/png;base64,AA=="))]), "lacks vision"),
        (ModelRequest([Message.user(EASY)], tools=[Schema("look", {})]), "lacks tools"),
        (ModelRequest([Message.user(EASY)], output=Schema("city", {})), "lacks structured_output"),
        (ModelRequest([Message.system("字" * 150), Message.user(EASY)]), "holds 100 tokens"),
    ],
)
def test_only_models_that_can_do_the_job_are_chosen(mock, request_, cause):
    small = mock(capabilities=frozenset({Capability.GENERAL}), context_window=100)
    choice = RouterMiddleware({"small": small, "big": mock(price=(9, 9))}).select(request_)
    assert (choice.model, choice.alternatives) == ("big", [])
    assert f"small {cause}" in choice.reason
    with pytest.raises(ContextWindowError if "holds" in cause else NoCapableModelError, match=cause):
        RouterMiddleware({"small": small}).select(request_)


def test_a_short_follow_up_stays_with_the_hard_question(mock):
    router = RouterMiddleware({"small": mock(), "big": mock(price=(9, 9))})
    messages = [Message.user(HARD), Message.assistant("Suppose not.")]
    assert router.select(ModelRequest([*messages, Message.user("Go on")])).model == "big"
    assert router.select(ModelRequest([*messages, *[Message.user(EASY)] * 3])).model == "small"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: RouterMiddleware({}), "no models"),
        (lambda: RouterMiddleware({"a": "gpt-4o"}), "not a name"),
        (lambda: RouterMiddleware([MockLLM()], "visoin"), "Did you mean 'vision'"),
        (lambda: RouterMiddleware({"mine": lambda messages: "hi"}, Capability.CODE), "mine lacks code"),
        (lambda: RouterMiddleware({"small": MockLLM()}, selector=ModelSelector(["smal"])), "mean 'small'"),
        (lambda: RouterMiddleware([MockLLM()]).wrap("agent"), "takes an Agent"),
        (lambda: ModelSelector([MockLLM()]), "Providers go to RouterMiddleware"),
        (lambda: ModelSelector(threshold=7), "from 0 to 1"),
        (lambda: ModelSpec("a", 7, 3), "min_difficulty <= max_difficulty"),
        (lambda: CostEstimator({"a": 3}), "price of 'a'"),
        (lambda: ModelSelector().calibrate([("a", 0, 1)]), "one target"),
        (lambda: ModelSelector().calibrate([("a", 0, 1)], quality=95), "such as 0.95"),
    ],
)
def test_settings_that_cannot_work_are_refused(build, message):
    with pytest.raises(ConfigError, match=message):
        build()


def test_a_curve_worked_by_hand():
    rows = [Outcome("", weak, 1, 1, 5) for weak in (0, 1, 0, 1)]
    curve = Curve.of([0.9, 0.5, 0.5, 0.1], rows)
    assert [(p.threshold, p.strong_share, p.quality, p.cost) for p in curve.points] == [
        (1, 0, 0.5, 1),
        (0.7, 0.25, 0.75, 2),
        (0.3, 0.75, 1, 4),
        (0, 1, 1, 5),
    ]
    assert curve.apgr == 0.6875
    assert curve.at(quality=0.7).saved == pytest.approx(0.6)
    assert curve.at(strong_share=0.5).strong_share == 0.25


def test_without_a_quality_gap_everything_goes_to_the_cheap_model():
    curve = ModelSelector(["small", "big"]).curve([(EASY, 1, 1), (HARD, 1, 1)])
    assert curve.apgr is None
    assert (curve.at(quality=1).strong_share, curve.at(quality=1).saved) == (0, None)


@pytest.mark.parametrize("target", [{"quality": 0.95}, {"strong_share": 0.3}])
def test_a_calibrated_target_holds_on_fresh_prompts(mock, tickets, target):
    known, fresh = tickets(500, seed=1), tickets(500, seed=2)
    selector = ModelSelector(scorer=DifficultyScorer().fit(known))
    router = RouterMiddleware({"small": mock(), "big": mock(price=(10, 10))}, selector=selector)
    point = router.calibrate(known, **target)
    strong = [router.select(row.prompt).model == "big" for row in fresh]
    reached = {
        "strong_share": sum(strong) / len(fresh),
        "quality": sum(row.strong if up else row.weak for row, up in zip(fresh, strong, strict=True)) / 500,
    }
    for name, value in target.items():
        assert reached[name] == pytest.approx(value, abs=0.03 if name == "quality" else 0.08)
    assert point.saved == pytest.approx(0.9 * (1 - point.strong_share), abs=0.01)
    assert point.saved > 0.5
