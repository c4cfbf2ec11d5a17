"""`OnnxReranker` on the real runtime and tokenizer, with a model small enough to write out here."""

import struct

import pytest

from stretto_context import ContextItem, InMemorySemanticStore, OnnxReranker
from stretto_protocols import ConfigError

pytest.importorskip("onnxruntime")
tokenizers = pytest.importorskip("tokenizers")

WEIGHTS = {"pad": -9.0, "unknown": 0.0, "good": 4.0, "bad": -4.0}
INT64, FLOAT = 7, 1


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def proto(*fields):
    """A protobuf message from pairs of a field's number, as in onnx.proto, and its value."""
    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += varint(number << 3) + varint(value)
        else:
            raw = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(raw)) + raw
    return data


def node(operator, inputs, output, *attributes):
    return 1, proto(
        *[(1, name) for name in inputs], (2, output), (4, operator), *[(5, a) for a in attributes]
    )


def tensor(name, kind):
    return proto((1, name), (2, proto((1, proto((1, kind))))))


def save_model(folder, output="logits"):
    """A text's logit is the sum of its words' weights. The query and the padding are masked out."""
    weights = proto((1, len(WEIGHTS)), (2, FLOAT), (8, "weights"), (9, struct.pack("<4f", *WEIGHTS.values())))
    graph = proto(
        node("Gather", ["weights", "input_ids"], "words"),
        node("Mul", ["attention_mask", "token_type_ids"], "in_text"),
        node("Cast", ["in_text"], "mask", proto((1, "to"), (3, FLOAT), (20, 2))),
        node("Mul", ["words", "mask"], "each"),
        node("ReduceSum", ["each"], "logits", proto((1, "axes"), (8, 1), (20, 7))),
        (2, "sum"),
        (5, weights),
        *[(11, tensor(name, INT64)) for name in ("input_ids", "attention_mask", "token_type_ids")],
        (12, tensor(output, FLOAT)),
    )
    (folder / "model.onnx").write_bytes(proto((1, 7), (7, graph), (8, proto((2, 11)))))
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: at for at, word in enumerate(WEIGHTS)}, "unknown")
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(single="$A", pair="$A $B:1")
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def test_scores_keep_the_order_of_the_texts_whatever_their_batch(tmp_path):
    reranker = OnnxReranker(save_model(tmp_path), max_tokens=30)
    texts = ["good " * count + "tea " * (count * 7 % 11) for count in (3, 0, 5, 1, 4, 2)] + ["bad"] * 5
    scores = list(reranker.rerank("good tea", texts))
    assert scores == pytest.approx([reranker.rerank("bad", [text])[0] for text in texts])
    assert 0 < scores[-1] < scores[1] == 0.5 < scores[3] < scores[5] < scores[0] < scores[4] < scores[2] < 1
    assert reranker.rerank("tea", ["tea \ud800 " * 99 + "good"])[0] == 0.5


def test_a_store_takes_a_rerankers_folder(tmp_path):
    store = InMemorySemanticStore(reranker=save_model(tmp_path))
    for text in ("tea, tea is bad", "A long note on good tea", "good coffee"):
        store.add(ContextItem(text, "test"))
    assert [hit.item for hit in store.search("tea")] == store.items[1::-1]


def test_a_model_that_is_no_cross_encoder_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="cross-encoder"):
        OnnxReranker(save_model(tmp_path, "each")).rerank("tea", ["good tea"])
