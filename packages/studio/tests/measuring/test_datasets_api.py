import base64
import re

import pytest


def file(name, content, **options):
    return {"name": name, "content": base64.b64encode(content).decode(), **options}


def cases(api, path, **query):
    found, cursor = [], {}
    while True:
        page = api(f"GET {path}/cases", limit=7, **query, **cursor)
        found += page["items"]
        if not (cursor := page["next"] and {"cursor": page["next"]}):
            return found


def test_a_version_keeps_its_cases_and_the_same_cases_give_the_same_version(shop):
    api, path = shop.api, f"/datasets/{shop.dataset}"
    first = api(f"POST {path}/versions")
    assert (first["number"], first["splits"]) == (1, {"train": 12, "validation": 12, "held_out": 12})
    assert api(f"POST {path}/versions") == first

    edits = {"cases": [{"key": "k1", "input": "changed"}, {"input": {"a": 1}, "metadata": {"tag": "x"}}]}
    done = api(f"POST {path}/cases", edits | {"remove": ["k2", "unknown"]})
    assert done == {"added": 1, "replaced": 1, "removed": 1, "cases": 36}
    now = cases(api, path)
    assert [each["key"] for each in now[:3]] == ["k0", "k1", "k3"]
    assert (now[-1]["metadata"], api(f"GET {path}")["edited"]) == ({"tag": "x"}, True)
    assert [each["input"] for each in cases(api, path, version=1)] == [f"item {n}" for n in range(36)]
    assert [each["key"] for each in cases(api, path, search="CHANGED")] == ["k1"]
    assert cases(api, path, search="%") == []
    assert api(f"POST {path}/versions")["number"] == 2

    api(f"PUT {path}/cases/{now[1]['id']}", {"key": "k0", "input": "x"}, status=409)
    api(f"PUT {path}/cases/{now[1]['id']}", {"input": "item 1", "expected": "green", "split": "train"})
    api(f"DELETE {path}/cases/{now[-1]['id']}")
    api(
        f"POST {path}/cases",
        {"cases": [{"key": "k2", "input": "item 2", "expected": "blue", "split": "train"}]},
    )
    assert api(f"POST {path}/versions") == first
    assert (api(f"GET {path}")["version"], len(api(f"GET {path}/versions")["items"])) == (1, 2)


def test_files_are_read_as_people_save_them_and_every_export_reads_back(shop):
    api = shop.api
    saved = "Our cases\r\n\r\nText;Label;Note\r\nCafé?;007;a\r\n'=1+1;no;\r\n".encode("utf-16")
    unmapped = api("POST /datasets/preview", file("März.CSV", saved))
    assert (unmapped["columns"], unmapped["cases"]) == (["text", "label", "note"], 0)
    assert "no header with the column 'input'" in unmapped["problem"]
    mapped = file("März.CSV", saved, columns={"input": "Text", "expected": "label"})
    sample = api("POST /datasets/preview", mapped)["sample"]
    assert [(each["input"], each["expected"]) for each in sample] == [("Café?", "007"), ("=1+1", "no")]

    path = "/datasets/" + api("POST /datasets", {"name": 'a "b"\r\n', "file": mapped})["id"]
    version = api(f"POST {path}/versions")
    assert api(f"POST {path}/import", {"file": mapped})["replaced"] == 2
    for format in ("csv", "tsv", "jsonl", "json", "yaml"):
        export = api.get(f"/api{path}/export", params={"format": format})
        assert export.headers["content-disposition"] == f'attachment; filename="a-b.{format}"'
        api(f"POST {path}/import", {"file": file(f"x.{format}", export.content), "replace": True})
        assert api(f"POST {path}/versions") == version


def test_a_bad_file_is_refused_with_its_cause_and_changes_nothing(serve, monkeypatch):
    monkeypatch.setenv("STRETTO_MAX_DATASET_CASES", "2")
    api = serve()
    path = "/datasets/" + api("POST /datasets", {"name": "d", "cases": [{"input": "kept"}]})["id"]
    for bad, cause in [
        (file("x.xlsx", b"PK"), "Save a workbook as CSV"),
        (file("x.csv", b"input\ncaf\xe9"), "name its encoding"),
        (file("x.csv", b"input\na", encoding="zip"), "is not zip text"),
        (file("x.csv", b"input\na\nb\nc"), "STRETTO_MAX_DATASET_CASES=2"),
        (file("x.jsonl", b'{"input": "a"}\n{oops'), "line 2"),
        (file("x.jsonl", b'{"input": "a", "expected": "\\ud800"}'), "surrogate"),
        (file("x.jsonl", b'{"input": "a", "expected": ' + b"[" * 400 + b"]" * 400 + b"}"), "too deeply"),
        ({"name": "x.csv", "content": "not base64!"}, "base64"),
    ]:
        assert (
            cause
            in api(f"POST {path}/import", {"file": bad, "replace": True}, status=422)["error"]["message"]
        )
    assert [each["input"] for each in cases(api, path)] == ["kept"]


def test_a_run_becomes_a_case_and_can_be_scored(shop, open_shop):
    api = shop.api
    run = api("POST /runs", {"workflow": shop.flow, "input": "item 41"})["id"]
    api.until(f"/runs/{run}", "completed")
    case = api(f"POST /datasets/{shop.dataset}/cases/from-run", {"run_id": run})
    assert (case["input"], case["expected"]) == ("item 41", "red")

    judge = shop.add_evaluator("llm_judge", model="openai-chat:gpt-4o-mini")
    scored = api(f"POST /runs/{run}/evaluations", {"evaluators": [shop.evaluator, judge]})
    assert {name: each["score"] for name, each in scored["verdicts"].items()} == {
        "exact_match": None,
        "llm_judge": 0.8,
    }
    assert (
        api(f"POST /runs/{run}/evaluations", {"evaluators": [shop.evaluator], "expected": "green"})["score"]
        == 0
    )

    other = open_shop(api)
    api(f"POST /datasets/{other.dataset}/cases/from-run", {"run_id": run}, status=404)
    api(f"POST /runs/{run}/evaluations", {"evaluators": [other.evaluator]}, status=404)


def test_an_evaluator_is_validated_and_only_a_change_makes_a_revision(shop):
    api, path = shop.api, f"/evaluators/{shop.evaluator}"
    assert api(f"PATCH {path}", {"name": "same", "config": {"ignore_case": False}})["revision"] == 1
    assert api(f"PATCH {path}", {"config": {"ignore_case": True}})["revision"] == 2
    api(f"PATCH {path}", {"config": {"ignorecase": True}}, status=422)
    revisions = api(f"GET {path}/revisions")["items"]
    assert [each["config"]["ignore_case"] for each in revisions] == [True, False]

    kinds = {each["kind"]: each["config_schema"] for each in api("GET /evaluators/kinds")["items"]}
    assert kinds["llm_judge"]["required"] == ["model"]
    assert api("GET /evaluators/validate", kind="contains", config='{"text": "a"}')["valid"]
    assert not api("GET /evaluators/validate", kind="contains", config="{")["valid"]
    api("POST /evaluators", {"name": "code", "kind": "checks.py:polite"}, status=422)
    for kind, config, path in [
        ("json_schema", {"schema": {"type": "words"}}, "config"),
        ("json_schema", {"schema": {"pattern": "(?=a)b"}}, "config.schema"),
        ("harness_compliance", {}, "config"),
        ("tool_usage", {"max_calls": -1}, "config.max_calls"),
        ("llm_judge", {"model": "litellm:not-offered"}, "config.model"),
    ]:
        issues = api("POST /evaluators/validate", {"kind": kind, "config": config})["issues"]
        assert [each["path"] for each in issues] == [path]


@pytest.mark.parametrize("bundle", ["arithmetic", "recall"])
def test_a_bundles_answers_follow_from_its_questions(serve, bundle):
    api = serve()
    installed = api(f"POST /v1/harness/bundles/{bundle}/install")
    assert api(f"POST /v1/harness/bundles/{bundle}/install") == installed
    found = api(f"GET /datasets/{installed['dataset']['id']}/cases", limit=100)["items"]
    assert len({case["input"] for case in found}) == 60
    for case in found:
        numbers = [int(each) for each in re.findall(r"\d+", case["input"])]
        if bundle == "arithmetic":
            boxes, each, _, sold, returned, price = numbers
            assert case["expected"] == (boxes * each - sold + returned) * price
        else:
            assert case["expected"] == re.findall(rf"Crate {numbers[-1]} went to (\w+)", case["input"])[-1]
