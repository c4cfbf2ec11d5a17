"""The commands that tell what a blueprint holds, and those that write a file."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stretto_blueprint.cli import options

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec, WorkflowPlan


class Resource(StrEnum):
    AGENTS = "agents"
    WORKFLOWS = "workflows"
    PROVIDERS = "providers"
    CONTRACTS = "contracts"
    TOOLS = "tools"
    GUARDRAILS = "guardrails"


class Format(StrEnum):
    MERMAID = "mermaid"
    MARKDOWN = "markdown"
    MD = "md"


Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it to this file.")]
OneWorkflow = Annotated[str | None, typer.Argument(metavar="WORKFLOW", help="Only this one. Default: all.")]


def apply(file: options.File, json: options.Json = False) -> None:
    """Load, validate and sum up a blueprint. Nothing is run or stored."""
    from stretto_blueprint import BlueprintValidator
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        spec = _load(file)
        about, warnings = _about(spec), BlueprintValidator().validate(spec)
        counts = {resource: len(getattr(spec, resource)) for resource in Resource}
        if json:
            terminal.show_json({**about, "counts": counts, "issues": warnings})
        else:
            for warning in warnings:
                terminal.say(warning.labelled())
            parts = ", ".join(terminal.counted(count, noun[:-1]) for noun, count in counts.items() if count)
            terminal.show(f"{about['name']} {about['version']} is valid: {parts or 'it is empty'}.")


def describe(file: options.File, json: options.Json = False) -> None:
    """Show a blueprint's metadata and all its sections."""
    from stretto_blueprint import BlueprintRenderer, as_written
    from stretto_blueprint.cli import terminal
    from stretto_blueprint.renderer import cell

    with terminal.reporting(json):
        spec = _load(file)
        written = as_written(spec, defaults=True)
        about = _about(spec) | {key: written[key] for key in ("context", "observability", "package")}
        tables = BlueprintRenderer().tables(spec)
        if json:
            terminal.show_json(about | tables)
        else:
            for key, value in about.items():
                if text := cell(value):
                    terminal.show(f"{key + ':':<15}{text}")
            for resource, rows in tables.items():
                if rows:
                    terminal.show(f"\n{resource}:")
                    _show_rows(rows)


def get(
    resource: Annotated[Resource, typer.Argument(help="What to list.")],
    file: options.File,
    json: options.Json = False,
) -> None:
    """List a blueprint's agents, workflows, providers, contracts, tools or guardrails."""
    from stretto_blueprint import BlueprintRenderer
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        rows = BlueprintRenderer().tables(_load(file))[resource]
        if json:
            terminal.show_json(rows)
        elif rows:
            _show_rows(rows)
        else:
            terminal.say(f"{file} has no {resource}.")


def plan(
    file: options.File,
    workflow: OneWorkflow = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    input_tokens: Annotated[
        int,
        typer.Option("--input-tokens", metavar="N", help="The most that a call reads."),
    ] = 2_000,
    output_tokens: Annotated[
        int, typer.Option("--output-tokens", metavar="N", help="The most that it writes, without max_tokens.")
    ] = 1_000,
    json: options.Json = False,
) -> None:
    """Show the least and the most model calls and cost of a run. Nothing runs."""
    from stretto_blueprint import plan_blueprint
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        sizes: dict[str, Any] = {"input_tokens": input_tokens, "output_tokens": output_tokens}
        rates = options.read_price(price)
        plans = plan_blueprint(_load(file), workflow, model=model, base_url=base_url, price=rates, **sizes)
        if json:
            terminal.show_json({**sizes, "workflows": plans})
            raise typer.Exit
        terminal.show_table(["WORKFLOW", "CALLS", "LEAST COST", "MOST COST", "CAP"], [*map(_plan_row, plans)])
        terminal.say(
            f"\nThe most assumes that each call reads its prompt and {input_tokens:,} tokens, and writes "
            f"its max_tokens or {output_tokens:,}. Only a cap is a guarantee."
        )
        if unpriced := list(dict.fromkeys(agent for each in plans for agent in each.unpriced)):
            terminal.say(
                f"No price is known for {terminal.one_line(', '.join(unpriced), 200)}. Give --price IN,OUT."
            )


def render(
    file: options.File,
    workflow: OneWorkflow = None,
    format: Annotated[Format, typer.Option("--format", help="A diagram, or a page.")] = Format.MERMAID,
    output: Output = None,
    json: options.Json = False,
) -> None:
    """Draw a blueprint as a Mermaid diagram, or write it up in Markdown."""
    from stretto_blueprint import BlueprintRenderer
    from stretto_blueprint.cli import terminal
    from stretto_protocols import ConfigError

    with terminal.reporting(json):
        spec, renderer = _load(file), BlueprintRenderer()
        if workflow and format != Format.MERMAID:
            raise ConfigError("A Markdown page has every workflow. Leave out the workflow's name.")
        text = renderer.to_mermaid(spec, workflow) if format == Format.MERMAID else renderer.to_markdown(spec)
        if output and output.exists() and output.samefile(file):
            raise ConfigError(f"{output} is the blueprint itself. Choose another --output.")
        _deliver(text, output, json)


def generate(
    pattern: Annotated[str, typer.Option("--pattern", metavar="NAME", help="Such as supervisor, or graph.")],
    agents: Annotated[
        str, typer.Option("--agents", metavar="A,B,C", help="Names for the pattern's roles, in order.")
    ] = "",
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The blueprint's name.")
    ] = "my-blueprint",
    model: Annotated[str | None, typer.Option("--model", metavar="NAME", help="The agents' model.")] = None,
    adapter: Annotated[
        str | None, typer.Option("--adapter", metavar="NAME", help="Add a package for this runtime.")
    ] = None,
    output: Output = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")] = False,
    json: options.Json = False,
) -> None:
    """Write a first blueprint for a pattern, ready to run."""
    from stretto_blueprint import BlueprintGenerator
    from stretto_blueprint.cli import terminal
    from stretto_protocols import ConfigError

    with terminal.reporting(json):
        generator = BlueprintGenerator(model) if model else BlueprintGenerator()
        names = [agent.strip() for agent in agents.split(",") if agent.strip()]
        text = generator.generate(pattern, names, name, adapter=adapter)
        if output and output.exists() and not force:
            raise ConfigError(f"{output} exists. Add --force to replace it.")
        _deliver(text, output, json)


def schema(output: Output = None) -> None:
    """Print the JSON Schema of blueprints, for an editor."""
    import json

    from stretto_blueprint import blueprint_json_schema
    from stretto_blueprint.cli import terminal

    with terminal.reporting():
        _deliver(json.dumps(blueprint_json_schema(), indent=1), output, False)


def _load(file: Path) -> BlueprintSpec:
    from stretto_blueprint import load_blueprint

    return load_blueprint(file, allow_unset=True)


def _about(spec: BlueprintSpec) -> dict[str, Any]:
    from stretto_blueprint import as_written

    return {**as_written(spec, defaults=True)["metadata"], "api_version": spec.api_version}


def _show_rows(rows: list[dict[str, Any]]) -> None:
    from stretto_blueprint.cli import terminal
    from stretto_blueprint.renderer import grid

    heading, *body = grid(rows)
    terminal.show_table([key.upper() for key in heading], body)


def _plan_row(plan: WorkflowPlan) -> list[str]:
    from stretto_blueprint.cli.terminal import dollars
    from stretto_patterns import CallRange

    calls = str(CallRange(plan.least_calls, plan.most_calls))
    cap = "none" if plan.cap_usd is None else dollars(plan.cap_usd)
    return [plan.workflow, calls, dollars(plan.least_usd), dollars(plan.most_usd), cap]


def _deliver(text: str, output: Path | None, json: bool) -> None:
    from stretto_blueprint.cli import terminal
    from stretto_protocols import ConfigError

    text = text.rstrip("\n")
    if output:
        try:
            output.write_text(text + "\n", encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"Cannot write {output}: {error.strerror}.") from None
        terminal.say(f"Wrote {output}.")
    if json:
        terminal.show_json({"text": text, "file": output and str(output)})
    elif not output:
        terminal.show_answer(text)
