"""What a compressor keeps, whatever the ratio."""

import ast
import json
import os
import random
import re
import subprocess
import sys

import pytest

from stretto_compress import MessageCompressor
from stretto_protocols import ConfigError

THINGS = ("harbour", "orchard", "library", "foundry", "viaduct", "theatre", "granary", "chapel", "quarry")
RATIOS = (0.05, 0.25, 0.5, 0.8)


def sentences(rng, count):
    return [
        f"The {rng.choice(THINGS)} near the {rng.choice(THINGS)} "
        f"had {rng.randrange(10**6):,} visitors in week {n}."
        for n in range(count)
    ]


def around(middle, seed=0, join=" "):
    rng = random.Random(seed)
    return join.join([" ".join(sentences(rng, 12)), middle, " ".join(sentences(rng, 12))])


def short(text, ratio=0.25, query=None, **options):
    return MessageCompressor(ratio, **options).compress(text, query).compressed


def test_the_result_counts_what_was_saved():
    text = around("")
    result = MessageCompressor(0.5).compress(text)
    assert (result.original, result.original_tokens) == (text, (len(text) + 3) // 4)
    assert result.savings_pct == 1 - result.compressed_tokens / result.original_tokens
    assert 0.5 <= result.savings_pct < 0.6
    assert not result.lossless


@pytest.mark.parametrize(
    "text", ["", " \n", "Do not refund.", "not well today", "No.", "OK", "42", "a" * 999]
)
def test_a_text_with_nothing_to_spare_is_unchanged(text):
    result = MessageCompressor(0.1).compress(text)
    assert (result.compressed, result.savings_pct, result.lossless) == (text, 0, True)


@pytest.mark.parametrize("ratio", [0, -1, 1.5, float("nan"), "half"])
def test_a_ratio_that_cannot_work_is_refused(ratio):
    with pytest.raises(ConfigError, match="target_ratio"):
        MessageCompressor(ratio)


def test_only_text_is_taken():
    with pytest.raises(ConfigError, match="not bytes"):
        MessageCompressor().compress(b"bytes")


@pytest.mark.parametrize("seed", range(20))
def test_whole_sentences_stay_in_order_within_the_ratio_and_each_cut_is_marked(seed):
    rng = random.Random(seed)
    given, ratio = sentences(rng, rng.randrange(12, 60)), rng.uniform(0.2, 0.9)
    text = "".join(sentence + rng.choice([" ", "  ", "\n", "\n\n", "\r\n"]) for sentence in given)
    output = short(text, ratio, rng.choice([None, "visitors of the quarry", "nothing matches"]))
    expected = re.sub("(… )+", "… ", "".join(f"{s} " if s in output else "… " for s in given))
    assert output.split() == expected.split()
    assert len(output) <= ratio * len(text)


@pytest.mark.parametrize(
    "sentence",
    [
        "Do not refund.",
        "Please don't ship order 7 before the customer has confirmed the new address in writing.",
        "The account must not be closed, and the balance has to stay where it is for now.",
        "NOT APPROVED: unsafe.",
        "Never delete the backups.",
        "Bitte das Geld nicht erstatten.",
        "Ne remboursez pas ce client.",
        "Не возвращайте деньги.",
        "请勿退款。",
    ],
)
def test_a_prohibition_is_always_kept(sentence):
    for ratio in RATIOS:
        assert sentence in short(around(sentence), ratio, "How many visitors had the orchard?")
        assert sentence in short(around(sentence), ratio)


def test_a_short_denial_goes_before_other_sentences():
    assert short("Do not refund. She is not well today.") == "Do not refund. She is not well today."
    assert "She is not well today." in short(around("She is not well today."), query="orchard visitors")


@pytest.mark.parametrize(
    "sentence",
    [
        "The walrus was fed at noon by the keeper, and the vet did not come to see it at all that day.",
        "The walrus may be moved to the large pool, and given more fish, if the vet agrees to it.",
        "The walrus can be shown to the public on Sunday, but only from behind the glass wall.",
        "The walrus from the northern colony, which came to us last spring, was sold to another zoo.",
        "The walrus keeper said that we will\nnot move it before Dr. Ames of the U.S. Navy pays $1,204.50.",
        "Is the walrus safe to handle without gloves? No.",
        "Feed the walrus with `feed --kind a. B --now` every morning before the gates open.",
    ],
)
def test_a_sentence_is_never_cut_where_that_would_change_it(sentence):
    for percent in range(1, 30):
        for query in ("walrus", None):
            output = short(around(sentence), percent / 100, query)
            assert sentence in output or not (query or "walrus" in output)


def test_a_long_sentence_can_lose_its_last_clauses():
    head = "The walrus weighs 900 kg at present,"
    text = f"{head} and it has {'a very ' * 30}long story, which {'we really ' * 30}like to tell."
    assert short(text) == f"{head} …"


def test_items_keep_their_heading_lead_in_and_table_head():
    items = "\n".join(f"- the {thing} on the hill road" for thing in THINGS)
    rows = "\n".join(f"| {thing} | {n} |" for n, thing in enumerate(THINGS * 3))
    output = short(f"# Closed sites\n\nThese were sold:\n\n{items}\n\n{around('')}", 0.1, "hill road granary")
    assert output.startswith("# Closed sites\n\nThese were sold:")
    assert "\n- the granary on the hill road\n" in output
    output = short(f"| site | staff |\n|---|---|\n{rows}", 0.3, "chapel")
    assert output.startswith("| site | staff |\n|---|---|\n")
    assert "\n| chapel | 7 |\n" in output
    assert items in short(around(f"Do not visit these:\n{items}", join="\n\n"), 0.05)


def test_a_wrapped_list_is_not_taken_for_code():
    text = "\n".join(
        f"- The {thing} is shut for the winter, as\n  planned. It opens in May." for thing in THINGS
    )
    assert len(short(text)) < 0.3 * len(text)


def test_filler_goes_unless_it_is_wanted():
    text = around("Basically, the walrus is doing well. I hope this helps!")
    assert "The walrus is doing well." in short(text, 0.9, "walrus")
    assert "helps" not in short(text, 0.99, "walrus helps")
    assert "Basically, the walrus" in short(text, 0.9, "walrus", remove_filler=False)


FUNCTION = '''def total(rows):
    """Add them up.

    This line is prose. So is this one, which is long enough to be worth cutting out.

    And so is this.
    """

    # Basically, a loop. Nothing more.
    return sum(row["n"] for row in rows)'''


@pytest.mark.parametrize(
    "code",
    [
        f"```python\n{FUNCTION}\n```",
        f"````md\n```\nOne thing. Another thing that goes on.\n```\n\n{around('')}\n````",
        FUNCTION,
        "function f(a) {\n  return a. b;\n}",
        "SELECT name, total\nFROM orders\nWHERE paid = 0;",
        "server:\n  port: 80\n  hosts:\n    - a",
        '{\n  "note": "First thing. Second thing.",\n\n  "n": [1, 2]\n}',
        'It gave {"note": "First thing. Second thing that goes on.", "n": 1.10} and stopped.',
    ],
)
def test_code_and_json_in_a_text_are_kept_as_they_are(code):
    for ratio in RATIOS:
        text = around(code, join="\n\n")
        output = short(text, ratio, "orchard")
        assert code in output
        assert len(output) < len(text)


@pytest.mark.parametrize("module", [json.decoder, json, random, ast])
def test_a_source_file_still_parses_to_the_same_program(module):
    with open(module.__file__, encoding="utf-8") as file:
        source = file.read()
    assert ast.dump(ast.parse(short(source))) == ast.dump(ast.parse(source))


def random_json(rng, depth=0):
    kind = rng.randrange(4 if depth > 2 else 7) if depth else rng.randrange(4, 7)
    if kind < 4:
        prose = " ".join(sentences(rng, rng.randrange(12)))
        return [prose, rng.choice(['"\\ \n é', "", *THINGS]), rng.random() * 1e9, rng.choice([None, True])][
            kind
        ]
    if kind == 4:
        return {thing: random_json(rng, depth + 1) for thing in rng.sample(THINGS, rng.randrange(5))}
    if kind == 5:
        return [
            {"id": n, "at": rng.choice(THINGS), "v": random_json(rng, 3)} for n in range(rng.randrange(30))
        ]
    return [random_json(rng, depth + 1) for _ in range(rng.randrange(5))]


def is_cut_from(shorter, whole):
    if isinstance(whole, dict):
        return list(shorter) == list(whole) and all(is_cut_from(shorter[key], whole[key]) for key in whole)
    if isinstance(whole, list):
        if shorter and str(shorter[-1]).endswith("items cut"):
            count = f"… {len(whole) - len(shorter) + 1} of {len(whole)} items cut"
            return shorter[-1] == count and all(item in whole for item in shorter[:-1])
        return all(is_cut_from(*pair) for pair in zip(shorter, whole, strict=True))
    return shorter == whole or (isinstance(whole, str) and "…" in shorter)


@pytest.mark.parametrize("seed", range(40))
def test_json_stays_valid_with_its_keys_and_numbers(seed):
    rng = random.Random(seed)
    value = random_json(rng)
    result = MessageCompressor(rng.choice(RATIOS)).compress(
        json.dumps(value, indent=rng.choice([None, 2])), rng.choice([None, "the quarry"])
    )
    assert is_cut_from(json.loads(result.compressed), value)
    assert result.lossless == (json.loads(result.compressed) == value)


def test_json_numbers_stay_as_written_and_every_best_record_is_kept():
    records = [f'{{"id": {n}, "usd": 1.10, "state": "{"failed" if n % 2 else "paid"}"}}' for n in range(400)]
    output = short(f"[{', '.join(records)}]", 0.1, "Which orders failed?")
    assert output.count('"usd":1.10,"state":"failed"') == 200
    assert json.loads(output)[-1] == "… 200 of 400 items cut"
    assert len(json.loads(short(f"[{', '.join(records)}]", 0.1, "Add up the usd"))) == 400


@pytest.mark.parametrize(
    ("template", "fact", "query"),
    [
        (
            "Der Hafen hatte in Woche {} viele Gäste. ",
            "Die Brücken wurden 1902 gebaut.",
            "Wann war der Bau der Brücke?",
        ),
        (
            "В порту на неделе {} было много гостей. ",
            "Библиотеку открыли в 1902 году.",
            "Когда открылась библиотека?",
        ),
        ("港口在第{}周接待了很多游客。", "图书馆于1902年建成开放。", "图书馆是什么时候建成的？"),
        (
            "港には第{}週に多くの客が来ました。",
            "図書館は1902年に開館しました。",
            "図書館はいつ開館しましたか",
        ),
        ("항구에는 {}주에 손님이 많았습니다. ", "도서관은 1902년에 열렸습니다.", "도서관이 언제 열렸나요?"),
        ("استقبل الميناء زوارا في الأسبوع {}. ", "افتتحت المكتبة عام 1902.", "متى بنيت مكتبة المدينة؟"),
        ("बंदरगाह पर सप्ताह {} में बहुत लोग आए। ", "पुस्तकालय 1902 में खुला।", "पुस्तकालय कब खुला?"),
        ("ท่าเรือมีผู้มาเยือนมากในสัปดาห์ที่{}ของปี ", "ห้องสมุดเปิดทำการเมื่อนานมาแล้ว", "ห้องสมุดเปิดเมื่อไร"),
    ],
)
def test_the_query_finds_its_sentence_in_any_script(template, fact, query):
    others = [template.format(n) for n in range(30)]
    text = "".join([*others[:20], fact + " ", *others[20:]])
    output = short(text, 0.15, query)
    assert fact in output
    assert len(output) <= 0.15 * len(text)
    assert len(short(text, 0.5)) <= 0.5 * len(text)


@pytest.mark.parametrize("seed", range(10))
def test_any_text_gives_a_result_that_is_no_longer(seed):
    rng = random.Random(seed)
    bits = [
        *".,;:!?\n\n\r\t  \"'`{}[]()|#-*。\u2028\x1c\ud800_é語ท1",
        "```",
        "not ",
        "Word ",
        "long words here ",
        "\n\n",
    ]
    for _ in range(60):
        text = "".join(rng.choices(bits, k=rng.randrange(200)))
        output = short(text, rng.choice(RATIOS), rng.choice([None, text[:30]]), min_sentence_length=seed * 3)
        assert len(output) <= len(text)
        assert output.strip(" …\n") or not text.strip()


def test_json_that_is_nested_too_deeply_is_left_alone():
    for depth in (900, 100_000):
        text = "[" * depth + f'"{"x" * 5000}"' + "]" * depth
        assert short(text, query="x") == text


def test_each_process_gives_the_same_result():
    text, query = around("", 3), "visitors near the quarry, chapel and theatre in week 3"
    call = f"MessageCompressor().compress({text!r}, {query!r})"
    code = f"from stretto_compress import MessageCompressor; print(ascii({call}.compressed))"
    printed = subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": "7"})
    assert ast.literal_eval(printed.decode()) == short(text, 0.5, query)


@pytest.mark.parametrize(
    "retraction",
    [
        "But only after somebody from the other side of the house has looked at it and agreed to all of it.",
        "Unless somebody from the other side of the house has already been there and seen to all of it.",
        "That is not true, as anybody who has been through all of what there is on it will tell you.",
        "However, this was wrong, and anybody who has been through all there is on it will tell you so.",
    ],
)
@pytest.mark.parametrize("query", [None, "Is Maria Lopez refunded?"])
def test_a_claim_is_never_kept_without_its_retraction(retraction, query):
    claim = "Maria Lopez gets order 4411 refunded in full, and Bob Hill pays the carrier."
    outputs = [short(f"{claim} {retraction} {around('')}", ratio, query) for ratio in RATIOS]
    assert any("Maria Lopez" in output for output in outputs)
    assert all(("Maria Lopez" in output) == (retraction[:20] in output) for output in outputs)
