import random
import time

import pytest

from stretto_context import ContextItem, InMemorySemanticStore, OnnxEmbedder, SemanticMemoryProtocol
from stretto_protocols import ConfigError


def filled(texts, *arguments, **options):
    store = InMemorySemanticStore(*arguments, **options)
    for text in texts:
        store.add(ContextItem(text, "test"))
    return store


def found(store, query, top_k=5):
    return [hit.item.content for hit in store.search(query, top_k)]


LANGUAGES = {
    "what did she buy?": "She bought two bicycles",
    "cafe zoe": "Zoë's café is closed",
    "hôpital": "Il travaille à l'hôpital",
    "STRASSE": "Die Straße ist gesperrt",
    "кошку": "У меня две кошки",
    "σκυλος": "Ο σκύλος κοιμάται",
    "退款": "客户要求退款和道歉",
    "猫": "私は猫が好きです",
    "ラーメン": "昨日ラーメンを食べた",
    "서울": "나는 서울에서 산다",
    "กาแฟ": "ฉันชอบดื่มกาแฟมาก",
    "किताब": "मेरी किताबें मेज़ पर हैं",
    "كتاب": "قرأت الكِتَاب أمس",
    "שלום": "שָׁלוֹם עולם",
    "ord-4417": "Ticket ORD-4417 is open",
    "brien": "Ask O'Brien",
}


def test_words_are_found_in_any_script():
    store = filled(LANGUAGES.values())
    assert {query: found(store, query, 1) for query in LANGUAGES} == {q: [t] for q, t in LANGUAGES.items()}
    assert found(filled(["Los gatos duermen", "Llueve"], language="spanish"), "gata") == ["Los gatos duermen"]
    with pytest.raises(ConfigError, match="Did you mean 'german'"):
        InMemorySemanticStore(language="germn")


def test_stop_words_can_be_chosen():
    texts = ["Will works in IT", "Ana is away"]
    assert (found(filled(texts), "Will"), found(filled(texts), "IT")) == (texts[:1], [])
    assert found(filled(texts, stop_words=["in"]), "IT") == texts[:1]


def test_unrelated_facts_lend_nothing_to_their_neighbours():
    rng = random.Random(0)
    facts = [" ".join(f"w{rng.randrange(400)}" for _ in range(8)) for _ in range(300)]
    store = filled([*facts[:150], "The passport is in the drawer", *facts[150:]])
    assert found(store, "Where is the passport?") == ["The passport is in the drawer"]
    assert found(store, "volcano") == found(store, "") == found(store, "passport", 0) == []


def test_in_a_chat_an_answer_is_found_through_its_question():
    chatter = [f"{name}: filler {number}{name}" for number in range(15) for name in ("Ana", "Bo")]
    turns = [*chatter, "Ana: Where did you go on holiday?", "Bo: Lisbon, for a week.", *chatter]
    question = "Where did Bo go on holiday?"
    assert "Bo: Lisbon, for a week." in found(filled(turns), question, 2)
    assert "Bo: Lisbon, for a week." not in found(filled(turns, neighbours=0), question, 10)


def test_in_a_chat_of_unrelated_turns_matches_come_before_their_neighbours():
    rng = random.Random(0)
    turns = [" ".join(f"w{rng.randrange(400)}" for _ in range(8)) for _ in range(400)]
    for at in (50, 120, 121, 122, 300):
        turns[at] += " passport"
    store = filled([f"{('Ana', 'Bo')[at % 2]}: {turn}" for at, turn in enumerate(turns)])
    assert ["passport" in text for text in found(store, "passport")] == [True] * 5


def test_no_word_counts_for_less_because_questions_use_it():
    texts = ["The opinion is attached", "The court is closed", "The court is open", "It rains"]
    assert found(filled(texts), "court opinion", 1) == texts[:1]


def test_adding_and_removing_at_random_matches_a_fresh_store():
    rng, store = random.Random(2), InMemorySemanticStore(neighbours=0)
    for _ in range(900):
        id = str(rng.randrange(60))
        if rng.random() < 0.3:
            store.remove(id)
        else:
            store.add(
                ContextItem(" ".join(f"w{rng.randrange(30)}" for _ in range(rng.randrange(6))), "t", id=id)
            )
    fresh = filled([item.content for item in store.items], neighbours=0)
    assert isinstance(store, SemanticMemoryProtocol)
    for word in range(30):
        assert found(store, f"w{word} w7", 99) == found(fresh, f"w{word} w7", 99) != []


def test_an_embedder_finds_meaning_and_sees_no_restricted_or_expired_text(embedder):
    store = filled(["Rex is a beagle", "I drive a Skoda", "Order 4417 is late"], embedder)
    store.add(ContextItem("The vault opens with 1234", "t", sensitivity="restricted"))
    store.add(ContextItem("My old dog", "t", expires_at=time.time() - 1))
    assert found(store, "Do I have a dog?", 1) == ["Rex is a beagle"]
    assert found(store, "4417", 1) == ["Order 4417 is late"]
    assert found(store, "vault", 1) == ["The vault opens with 1234"]
    assert len(embedder.seen) == 3 + 3


async def test_an_async_embedder_and_a_reranker_work_inside_a_loop(embedder):
    async def embed(texts):
        return embedder.embed(texts)

    def rerank(query, texts):
        return [float("puppy" in text) for text in texts]

    store = filled(["A dog, a dog", "One puppy", "A car"], embed, reranker=rerank)
    assert found(store, "dog", 1) == ["One puppy"]
    assert [hit.item for hit in await store.search_async("dog", 1)] == store.items[1:2]


@pytest.mark.parametrize("vectors", [[], [[1.0], [1.0]], [[float("nan")]], ["text"], None])
def test_a_broken_embedder_is_named(vectors):
    with pytest.raises(ConfigError, match="one vector of finite numbers"):
        filled(["a text"], lambda texts: vectors).search("text")


def test_a_folder_without_a_model_is_named(tmp_path):
    pytest.importorskip("onnxruntime", reason="needs the onnx extra")
    with pytest.raises(ConfigError, match=r"tokenizer\.json and onnx/model\.onnx"):
        filled(["a text"], tmp_path).search("text")


@pytest.mark.slow
def test_the_local_model_by_name_and_from_a_folder():
    from pathlib import Path

    from huggingface_hub import hf_hub_download

    name = "Xenova/all-MiniLM-L6-v2"
    texts = [
        "Ana cannot eat shellfish",
        "The invoice is overdue",
        "Her flight lands at noon \ud800",
        "x " * 9999,
    ]
    assert found(filled(texts, name), "food allergies", 1) == texts[:1]
    folder = Path(hf_hub_download(name, "tokenizer.json")).parent
    assert found(filled(texts, folder), "When does the plane arrive?", 1) == texts[2:3]
    model = OnnxEmbedder(name)
    assert model.embed(texts)[0] == pytest.approx(model.embed(texts[:1])[0], abs=1e-4)
