"""The diagrams and call counts in docs/patterns.md come from its examples.

To write them anew: STRETTO_UPDATE_DOCS=1 pytest packages/patterns/tests/test_patterns_page.py
"""

import ast
import inspect
import os
import re
from pathlib import Path

from stretto_patterns import get_pattern_class, list_patterns

PAGE = Path(__file__).parents[3] / "docs" / "patterns.md"
EXAMPLE_OR_DIAGRAM = re.compile(
    r"```python\n(.*?)```|Model calls here: [^\n]*\n\n```mermaid\n.*?```", re.DOTALL
)


async def test_the_page_shows_each_pattern_as_it_is():
    page, namespace, shown = PAGE.read_text(encoding="utf-8"), {}, set()
    current, position = "", 0
    for block in EXAMPLE_OR_DIAGRAM.finditer(page):
        if block[1]:
            running = eval(compile(block[1], PAGE.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
            if inspect.isawaitable(running):
                await running
            continue
        flow = namespace["flow"]
        shown.add(type(flow))
        current += page[position : block.start()]
        current += f"Model calls here: {flow.call_range()}.\n\n```mermaid\n{flow.to_mermaid()}\n```"
        position = block.end()
    current += page[position:]
    if os.environ.get("STRETTO_UPDATE_DOCS"):
        PAGE.write_text(page := current, encoding="utf-8")
    assert page == current
    classes = map(get_pattern_class, list_patterns())
    assert {cls for cls in classes if cls.__module__.startswith("stretto_")} <= shown
