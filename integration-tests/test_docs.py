"""Every Python example in the docs runs, and prints what the page says that it prints.

The blocks of a page share a namespace and a folder. `<!-- file: NAME -->` writes the next block to a
file; `<!-- needs-model -->` points the next block at a loopback server and does not compare its output.
"""

import ast
import asyncio
import inspect
import json
import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")])
BLOCK = re.compile(
    r"(?:^<!-- (?P<note>[^\n]*?) -->\n+)?^```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n*```text\n(?P<printed>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def name_of(path):
    return str(path.relative_to(ROOT))


def fixed_answer(posted):
    request = json.loads(posted.body)
    reply = {"id": "1", "model": request["model"]}
    if posted.path.endswith("/messages"):
        reply["content"], reply["stop_reason"] = [{"type": "text", "text": "An answer."}], "end_turn"
        reply["usage"] = {"input_tokens": 9, "output_tokens": 3}
    else:
        message = {"role": "assistant", "content": "An answer."}
        reply["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
        reply["usage"] = {"prompt_tokens": 9, "completion_tokens": 3}
    return 200, "application/json", json.dumps(reply)


@pytest.fixture
def model_url(loopback):
    return loopback(fixed_answer)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_on_a_page(page, tmp_path, monkeypatch, capsys, model_url):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    text = page.read_text(encoding="utf-8")
    with asyncio.Runner() as runner:
        for block in BLOCK.finditer(text):
            note, line = block["note"] or "", text.count("\n", 0, block.start("code"))
            if note.startswith("file: "):
                Path(note.removeprefix("file: ")).write_text(block["code"], encoding="utf-8")
            elif block["language"] == "python":
                with monkeypatch.context() as patch:
                    for vendor in ("OPENAI", "ANTHROPIC") if note == "needs-model" else ():
                        patch.setenv(f"{vendor}_BASE_URL", model_url + "/v1" * (vendor == "OPENAI"))
                        patch.setenv(f"{vendor}_API_KEY", "unused")
                    code = compile("\n" * line + block["code"], page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
                    if inspect.iscoroutine(work := eval(code, vars(module))):
                        runner.run(work)
                printed = capsys.readouterr().out
                if block["printed"] is not None and note != "needs-model":
                    assert printed == block["printed"], f"{name_of(page)}:{line}"


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("docs/examples/*/README.md"))], ids=name_of)
def test_the_links_on_a_page(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == [
        "index.md"
    ]
