"""`stretto providers list` and `stretto providers health`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stretto_studio.cli import options

if TYPE_CHECKING:
    from stretto_protocols import Provider

app = typer.Typer(help="See which model providers are set up, and whether they answer.", no_args_is_help=True)

Blueprint = Annotated[
    Path | None, typer.Argument(metavar="FILE", help="A blueprint, to use the models that it names.")
]


@app.command("list")
def list_providers(file: Blueprint = None, json: options.Json = False) -> None:
    """List the providers, or a blueprint's models, with their servers and keys. Nothing is called."""
    from stretto_providers import model
    from stretto_studio.cli import terminal

    with terminal.reporting(json):
        vendors = ("openai", "anthropic", "gemini", "ollama")
        rows = _bindings(file) if file else [{"name": name, **_setup(model(f"{name}:*"))} for name in vendors]
        if json:
            terminal.show_json(rows)
        elif rows:
            terminal.show_table(
                [key.upper() for key in rows[0]], [[*map(_cell, row.values())] for row in rows]
            )
        else:
            terminal.say(f"{file} has no providers.")


@app.command()
def health(
    file: Blueprint = None,
    model: Annotated[str | None, typer.Option("--model", metavar="NAME", help="Check this model.")] = None,
    base_url: options.BaseUrl = None,
    timeout: Annotated[float, typer.Option("--timeout", metavar="SECONDS", min=0.001)] = 30,
    json: options.Json = False,
) -> None:
    """Make one tiny call to a model, or to each of a blueprint's. Exits with 1 unless all are healthy."""
    import asyncio
    import os

    import stretto_providers
    from stretto_blueprint import missing_key
    from stretto_protocols import ConfigError
    from stretto_providers import HealthReport, HealthStatus
    from stretto_studio.cli import terminal

    async def check(llm: Provider) -> HealthReport:
        if variable := missing_key(llm):
            return HealthReport(HealthStatus.UNHEALTHY, detail=f"It needs a key. Set {variable}.")
        return await stretto_providers.check_health(llm, timeout)

    async def check_all() -> list[HealthReport]:
        return await asyncio.gather(*map(check, models.values()))

    with terminal.reporting(json):
        if file and not model:
            models = _declared(file, base_url)
        else:
            default = stretto_providers.default_model()
            name = model or os.environ.get("STRETTO_MODEL") or (default and default.name)
            models = {name: stretto_providers.model(name, base_url=base_url)} if name else {}
        if not models:
            raise ConfigError("There is nothing to check. Give a blueprint with providers, or --model.")
        reports = asyncio.run(check_all())
        rows = [
            {"name": name, "model": llm.model_id, **vars(report)}
            for (name, llm), report in zip(models.items(), reports, strict=True)
        ]
        if json:
            terminal.show_json(rows)
        else:
            for row in rows:
                seconds = row["latency_seconds"]
                detail = row["detail"] or f"{row['model']} answered in {(seconds or 0) * 1000:.0f} ms."
                terminal.show(f"{row['name']}: {row['status']}. {detail}")
        if any(map(missing_key, models.values())):
            raise typer.Exit(terminal.BAD_INPUT)
        if any(report.status is not HealthStatus.HEALTHY for report in reports):
            raise typer.Exit(terminal.FAILED)


def _declared(file: Path, base_url: str | None = None) -> dict[str, Provider]:
    from stretto_blueprint import declared_models, load_blueprint

    return declared_models(load_blueprint(file), base_url=base_url)


def _bindings(file: Path) -> list[dict[str, Any]]:
    import os

    from stretto_blueprint import declared_models, load_blueprint

    spec, rows = load_blueprint(file), []
    for name, llm in declared_models(spec, needs_keys=False).items():
        rows.append({"name": name, **_setup(llm), **_facts(llm)})
        if variable := spec.providers[name].api_key_env:  # not shown, in case it is the key itself
            rows[-1]["key"] = "set" if os.environ.get(variable, "").strip() else "missing: see api_key_env"
    return rows


def _setup(llm: Any) -> dict[str, Any]:
    from stretto_blueprint import missing_key

    variable = missing_key(llm)
    key = f"missing: set {variable}" if variable else "set" if llm.endpoint.key else "none"
    return {"server": llm.endpoint.url, "key": key}


def _facts(llm: Provider) -> dict[str, Any]:
    price = llm.price_for(0)
    return {"model": llm.model_id, "price": price and [price.input, price.output]}


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return f"${value[0]:g} in, ${value[1]:g} out, per million tokens"
    return "unknown" if value is None else str(value)
