"""A blueprint as a Mermaid diagram or a Markdown page. Variables stay as they are written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from stretto_blueprint.environment import as_written
from stretto_blueprint.outline import Outline
from stretto_blueprint.runtime import require_workflow
from stretto_blueprint.schema import BlueprintSpec
from stretto_patterns import Diagram, MockLLM, Pattern
from stretto_protocols import describe

Table = list[dict[str, Any]]

RESOURCES = ("agents", "workflows", "providers", "contracts", "tools", "guardrails")

_MARKUP = re.compile(r"[\\`*\[\]<>|&~#]|(?<!\w)_|_(?!\w)")


class BlueprintRenderer:
    def to_mermaid(self, spec: BlueprintSpec, workflow: str | None = None) -> str:
        """One workflow, or each in a frame. A workflow inside another is a box there."""
        outline = Outline(spec)
        if workflow is not None:
            return _drawable(outline, require_workflow(workflow, spec.workflows)).to_mermaid()
        diagram = Diagram()
        for name, declared in spec.workflows.items():
            flow = _drawable(outline, name)
            diagram.member(SimpleNamespace(name=f"{name} ({declared.pattern})", _draw=flow._draw))
        return diagram.text()

    def to_markdown(self, spec: BlueprintSpec) -> str:
        outline, data = Outline(spec), as_written(spec, defaults=True)
        about = data["metadata"]
        facts = [f"Version {about['version']}", about["owner"], ", ".join(about["tags"])]
        parts = [f"# {_escaped(about['name'])}", _escaped(about["description"])]
        parts.append(_escaped(" · ".join(filter(None, facts))))
        for resource in RESOURCES:
            if rows := _table(outline, data, resource):
                parts += [f"## {resource.title()}", _markdown_table(rows)]
            if resource == "workflows":
                for name in spec.workflows:
                    parts += [
                        f"### {_escaped(name)}",
                        _fenced(_drawable(outline, name).to_mermaid(), "mermaid"),
                    ]
        written = as_written(spec)
        for section in ("context", "observability"):
            if written.get(section):
                rows = [
                    {"key": key, "settings": value or "defaults"} for key, value in written[section].items()
                ]
                parts += [f"## {section.title()}", _markdown_table(rows)]
        parts.append("## Prompts")
        for name, agent in data["agents"].items():
            parts += [f"### {_escaped(name)}", _fenced(agent["prompt"].strip(), "text")]
        return "\n\n".join(filter(None, parts)) + "\n"

    def tables(self, spec: BlueprintSpec) -> dict[str, Table]:
        """For each section that has named entries, a row for each."""
        outline, data = Outline(spec), as_written(spec, defaults=True)
        return {resource: _table(outline, data, resource) for resource in RESOURCES}


def _drawable(outline: Outline, name: str) -> Pattern:
    llm = MockLLM()
    flow = outline.pattern(name, lambda agent: outline.agent(agent, llm))
    drawn: Pattern = outline.reviewed(name, flow)
    return drawn


def _table(outline: Outline, data: Mapping[str, Any], resource: str) -> Table:
    rows = []
    for name, entry in data[resource].items():
        row: dict[str, Any]
        if resource == "agents":
            model = data["providers"].get(entry["provider"], {}).get("model", "")
            row = {"provider": entry["provider"], "model": model}
            row |= _picked(entry, "tools", "guardrails", "description")
        elif resource == "workflows":
            row = {"pattern": entry["pattern"], "members": list(outline.uses[name])}
            row |= _picked(entry, "config", "guardrails", "recovery")
        elif resource == "contracts":
            row = _picked(entry, "input", "output") | entry["sla"] | {"cases": len(entry["cases"])}
        elif resource == "providers":
            row = _picked(entry, "model", "provider", "base_url", "fallback_ref", "routing")
        else:
            row = {key: _shareable(value) for key, value in entry.items() if key != "example"}
        rows.append({"name": name, **row})
    return rows


def _shareable(value: Any) -> Any:
    """A server's variables and headers may hold a key, and a page is made to be passed on."""
    if not isinstance(value, dict):
        return value
    return {key: list(inner or ()) if key in ("env", "headers") else inner for key, inner in value.items()}


def _picked(entry: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: entry[key] for key in keys}


def cell(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, dict):
        shown = {key: describe(v) if isinstance(v, dict) else cell(v) for key, v in value.items()}
        return "; ".join(f"{key}: {text}" for key, text in shown.items() if text)
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())


def grid(rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """The heading and the cells, without the columns that are empty."""
    columns = [key for key in rows[0] if any(cell(row[key]) for row in rows)]
    return [columns, *([cell(row[key]) for key in columns] for row in rows)]


def _markdown_table(rows: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    heading, *body = grid(rows)
    return "\n".join([line(heading), "|" + "---|" * len(heading), *map(line, body)])


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
