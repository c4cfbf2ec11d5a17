"""Train the default difficulty scorer.

    uv run --with scikit-learn --with onnxruntime --with huggingface-hub tools/train_router.py DATA

DATA holds routing_gsm8k.jsonl.gz and routing_mmlu.jsonl.gz: RouteLLM's outcomes, one JSON object a line
with `prompt`, `weak` and `strong` (1 if Mixtral, or GPT-4, answered correctly) and `topic`.
"""

import argparse
import gzip
import json
import math
import re
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from stretto_router import weights
from stretto_router.features import extract
from stretto_router.weights import Head, Weights, gain_logit

CREDIT = (
    "Trained on outcomes from RouteLLM (LMSYS, Apache-2.0) for questions from GSM8K (Cobbe et al., MIT) and "
    "MMLU (Hendrycks et al., MIT), and on model-labelled prompts. Word weights are extended with "
    "all-MiniLM-L6-v2 (Sentence Transformers, Apache-2.0)."
)
QUANTITATIVE = re.compile(
    "math|algebra|physics|chemistry|statistics|accounting|logic|computer|machine|econom"
)
ENCODER = "Xenova/all-MiniLM-L6-v2"


def read_outcomes(folder, name):
    with gzip.open(Path(folder) / f"routing_{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_labelled():
    """The model-labelled prompts, each with a `level` from 1 to 10."""
    rows, level = [], 0
    for line in Path(__file__).with_name("router_prompts.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            level = int(line.strip("[]"))
        elif line and not line.startswith("#"):
            rows.append({"prompt": line.replace("\\n", "\n"), "level": level})
    return rows


def embed_words():
    """A unit vector for each common English word, centred on their mean."""
    import onnxruntime
    from huggingface_hub import hf_hub_download

    tokenizer = Path(hf_hub_download(ENCODER, "tokenizer.json")).read_text(encoding="utf-8")
    vocabulary = json.loads(tokenizer)["model"]["vocab"]
    words = [word for word in sorted(vocabulary, key=vocabulary.get) if word.isascii() and word.isalpha()]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"), options)
    ids = np.array([[vocabulary["[CLS]"], vocabulary[word], vocabulary["[SEP]"]] for word in words])
    batches = [
        session.run(None, {"input_ids": b, "attention_mask": np.ones_like(b), "token_type_ids": 0 * b})[0]
        for b in np.array_split(ids, 100)
    ]
    vectors = np.concatenate(batches).mean(axis=1)
    vectors -= vectors.mean(axis=0)
    return dict(zip(words, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True))


def fit_head(model, features, targets, *, shape_scale, min_count, embeddings=None, weight=None, floor=0.04):
    """Fit a linear model and fold it into one weight a term.

    A head that is linear in the sum of word vectors is linear in the words, so the vectors teach it about
    words that no training prompt has, and are not needed afterwards.
    """
    names = list(features[0].shape)
    shapes = np.array([[item.shape[name] for name in names] for item in features])
    centre = shapes.mean(axis=0)
    vectorizer = DictVectorizer()
    bag = vectorizer.fit_transform([dict.fromkeys(item.terms, item.term_value) for item in features])
    vocabulary = vectorizer.get_feature_names_out()
    common = np.flatnonzero(np.asarray((bag > 0).sum(axis=0)).ravel() >= min_count)
    blocks = [sparse.csr_matrix((shapes - centre) * shape_scale), bag[:, common]]
    if embeddings:
        unknown = 0 * embeddings["the"]
        blocks.append(bag @ np.array([embeddings.get(term, unknown) for term in vocabulary]))
    model.fit(sparse.hstack(blocks).tocsr(), targets, sample_weight=weight)

    shape, own, direction = np.split(model.coef_.ravel(), [len(names), len(names) + len(common)])
    shape = shape * shape_scale
    terms = dict(zip(vocabulary[common], own, strict=True))
    if embeddings:
        for word, vector in embeddings.items():
            terms[word] = terms.get(word, 0.0) + vector @ direction
    return Head(
        round(float(np.ravel(model.intercept_)[0] - shape @ centre), 4),
        {name: round(float(value), 4) for name, value in zip(names, shape, strict=True)},
        {term: round(float(value), 2) for term, value in sorted(terms.items()) if abs(value) >= floor},
    )


def fit_multiple_choice(rows):
    """One outcome is mostly noise, so each is pulled towards the mean of its topic."""
    gains = np.array([row["strong"] - row["weak"] for row in rows])
    _, topic = np.unique([row["topic"] for row in rows], return_inverse=True)
    smoothed = 0.4 * gains + 0.6 * (np.bincount(topic, gains) / np.bincount(topic))[topic]
    features = [extract(row["prompt"]) for row in rows]
    return fit_head(Ridge(1.5, tol=1e-5), features, gain_logit(smoothed), shape_scale=0.1, min_count=3)


def fit_word_problem(rows, embeddings):
    features = [extract(row["prompt"]) for row in rows]
    targets = [gain_logit(row["strong"] - row["weak"]) for row in rows]
    return fit_head(
        Ridge(5, tol=1e-5), features, targets, shape_scale=0.4, min_count=3, embeddings=embeddings
    )


def fit_general(labelled, prose, embeddings):
    """Passages are added as middling work, or every learned word in pasted text would count as hard."""
    rows = [(extract(row["prompt"]), row["level"], 1.0) for row in labelled]
    passages = [text for text in prose if len(text) > 300]
    rows += [(end, 3.5, 0.03) for text in passages for end in extract(text).ends()]
    features, levels, weight = zip(*rows, strict=True)
    logits = [math.log((level - 0.5) / (10.5 - level)) for level in levels]
    options = {"shape_scale": 0.03, "min_count": 1, "embeddings": embeddings, "weight": np.array(weight)}
    # Every term is kept, however light, because the scorer also asks which words this head knows.
    return fit_head(Ridge(0.2, tol=1e-5), features, logits, floor=0, **options)


def fit_gate(gsm8k, labelled, prose):
    """Tell word problems from everything else."""
    others = [row["prompt"] for row in labelled] * 3 + prose
    features = [extract(prompt) for prompt in [row["prompt"] for row in gsm8k] + others]
    targets = [1] * len(gsm8k) + [0] * len(others)
    return fit_head(LogisticRegression(C=30, max_iter=1000), features, targets, shape_scale=0.1, min_count=5)


def train(gsm8k, mmlu, labelled, embeddings):
    prose = [row["prompt"].partition("\nA. ")[0] for row in mmlu if not QUANTITATIVE.search(row["topic"])]
    return Weights(
        general=fit_general(labelled, prose, embeddings),
        multiple_choice=fit_multiple_choice(mmlu),
        word_problem=fit_word_problem(gsm8k, embeddings),
        is_word_problem=fit_gate(gsm8k, labelled, prose),
        credit=CREDIT,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--out", type=Path, default=Path(weights.__file__).with_name("default_weights.json"))
    args = parser.parse_args()
    outcomes = [read_outcomes(args.data, name) for name in ("gsm8k", "mmlu")]
    train(*outcomes, read_labelled(), embed_words()).save(args.out)
    print(f"Wrote {args.out} ({args.out.stat().st_size // 1000} kB).")


if __name__ == "__main__":
    main()
