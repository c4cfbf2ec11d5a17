import random

import pytest

from stretto_optimization import Case, Dataset, DatasetError
from stretto_patterns import Agent, Pipeline
from stretto_protocols import MockLLM
from stretto_trace import Journal

PAIRS = [("Où, et quand?", "007"), ('Say "no"\nthen stop', "no")]
TABLE = 'input,expected\n"Où, et quand?",007\n"Say ""no""\nthen stop",no\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", TABLE.encode()),
        ("a.CSV", TABLE.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", TABLE.replace("\n", "\r").encode()),
        ("a.txt", 'input\texpected\nOù, et quand?\t007\n"Say ""no""\nthen stop"\tno'.encode("utf-16")),
        (
            "a.csv",
            b"sep=;\nMy cases;;\n\n Input ;EXPECTED;\n"
            + 'Où, et quand?;007;\n;;\n"Say ""no""\nthen stop";no;\n'.encode(),
        ),
        (
            "a.jsonl",
            '{"input": "Où, et quand?", "expected": "007"}\r\n\n'
            '{"Input": "Say \\"no\\"\\nthen stop",\n"expected": "no"}'.encode(),
        ),
        (
            "a.yaml",
            'cases:\n- {input: "Où, et quand?", expected: 007}\n'
            '- input: |-\n    Say "no"\n    then stop\n  expected: no\n'.encode(),
        ),
    ],
)
def test_files_as_people_save_them_are_one_version(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    data = Dataset.load(tmp_path / name)
    assert [(case.input, case.expected) for case in data] == PAIRS
    assert data.version == Dataset(reversed(PAIRS)).version


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"question,answer\na,b", "no header with the column 'input'"),
        ("a.csv", b"input,expected\nhi, there,b", "line 2: there are more cells"),
        ("a.csv", b'input,expected\na,b\n"open,b\nc,d', "line 3.*Close each quote"),
        ("a.csv", b"input,expected\n,b", "line 2: there is no 'input'"),
        ("a.csv", b"key,input\n1,a\n1,b", "line 3: the key '1' is used twice"),
        ("a.csv", b"input,split\na,tets", "no split 'tets'"),
        ("a.csv", b"input\ncaf\xe9", "cp1252"),
        ("a.csv", b"input,expected\n", "no cases"),
        ("a.jsonl", b'{"input": "a"}\n{input}', "line 2: this is not JSON"),
        ("a.yaml", b"- !!python/object:os.system {}", "cannot be read as YAML"),
        ("a.xlsx", b"PK", "Save a workbook as CSV"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DatasetError, match=message):
        Dataset.load(tmp_path / name)


def test_yaml_aliases_cannot_blow_up(tmp_path):
    lines = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 40))]
    (tmp_path / "a.yaml").write_text("\n".join([*lines, "cases: [{input: *a39}]"]))
    with pytest.raises(DatasetError, match="aliases"):
        Dataset.load(tmp_path / "a.yaml")


def test_columns_can_be_renamed_and_an_encoding_named(tmp_path):
    (tmp_path / "a.csv").write_bytes("Text,label,topic\ncafé,x,food".encode("cp1252"))
    (case,) = Dataset.load(
        tmp_path / "a.csv", columns={"input": "text", "expected": "label"}, encoding="cp1252"
    )
    assert (case.input, case.expected, case.metadata) == ("café", "x", {"topic": "food"})
    with pytest.raises(DatasetError, match="column 'lable'"):
        Dataset.load(tmp_path / "a.csv", columns={"input": "text", "expected": "lable"}, encoding="cp1252")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "json", "yaml"])
def test_any_text_survives_an_export(tmp_path, suffix):
    rng = random.Random(0)

    def text():
        return "x" + "".join(rng.choices(" ,;\t\n\"'#:-0é雪\\", k=rng.randrange(12))) + "y"

    data = Dataset(Case(text(), text(), split=rng.choice(["", "train"])) for _ in range(60))
    data.export(tmp_path / f"a.{suffix}")
    assert Dataset.load(tmp_path / f"a.{suffix}").cases == data.cases


def test_keys_and_splits_stay_when_rows_are_added():
    small, large = (Dataset(f"question {n}" for n in range(size)) for size in (300, 900))
    for name, cases in small.splits.items():
        assert {case.key for case in cases} <= {case.key for case in large.splits[name]}
    assert [len(cases) for cases in large.splits.values()] == pytest.approx([360, 270, 270], abs=45)


def test_no_input_is_in_two_splits():
    rows = [Case("Same", split="train"), Case("same ", split="test"), Case("b", split="val")]
    assert {name: [case.input for case in cases] for name, cases in Dataset(rows).splits.items()} == {
        "train": [],
        "validation": ["b"],
        "held_out": ["same "],
    }


def test_of_two_named_splits_the_second_is_held_out():
    data = Dataset(Case(f"q{n}", split="val" if n < 10 else "train") for n in range(60))
    assert data.splits["held_out"] == data.cases[:10] == data.split("val")
    assert len(data.splits["validation"]) > 10


def test_a_published_version_never_changes(store):
    expected = {"n": [1]}
    data = Dataset([("a", expected)])
    version = data.publish(store)
    expected["n"].append(2)
    assert data.publish(store) == version != Dataset([("a", expected)]).publish(store)
    assert Dataset.from_store(store, version).cases[0].expected == {"n": [1]}
    assert len(store.list("dataset")) == 2


async def test_recorded_runs_become_cases(tmp_path):
    journal = Journal(tmp_path / "runs.db")
    await Pipeline([Agent("a", MockLLM(["four"]))]).set_journal(journal).run("2+2?", run_id="good")
    with pytest.raises(RuntimeError):
        await Agent("a", MockLLM([RuntimeError()])).set_journal(journal).run("boom")
    assert Dataset.from_runs(journal.runs()).cases == (Case("2+2?", "four", "good"),)


def test_an_exported_table_holds_no_formula(tmp_path):
    data = Dataset([("=1+1", "-5"), ("@SUM(A1)", "+A1"), ("'=quoted", "-2+3"), ("'tis", "-0.5")])
    data.export(file := tmp_path / "a.csv")
    cells = [line.split(",")[1:] for line in file.read_text().splitlines()[1:]]
    assert cells == [["'=1+1", "-5"], ["'@SUM(A1)", "'+A1"], ["''=quoted", "'-2+3"], ["'tis", "-0.5"]]
    assert Dataset.load(file).cases == data.cases
