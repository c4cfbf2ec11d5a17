"""What a blueprint can be built from on this server, and whether its models answer."""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

import stretto_blueprint as blueprints
from stretto_protocols import ConfigError, Hooks, Provider, Tool, runs_under, scrub
from stretto_providers import check_health
from stretto_providers.endpoints import ANTHROPIC, GEMINI, OPENAI, key_variable
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions.allowed import GUARD_CONFIG, PATTERN_CONFIG
from stretto_studio.services.definitions.documents import Data, listed, mapping, names_in
from stretto_studio.services.definitions.offers import Offer, offers_of_files
from stretto_studio.services.definitions.served_models import OLLAMA_VARIABLE
from stretto_studio.services.definitions.trust import issues_in
from stretto_studio.services.definitions.views import (
    Binding,
    Catalog,
    GuardrailOffer,
    GuardrailType,
    ModelHealth,
    ModelOffer,
    PatternOffer,
    PatternRole,
    Providers,
    ToolOffer,
    Vendor,
)
from stretto_studio.services.definitions.workspace import Workspace

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_BUILT_IN_GUARDRAILS = {
    "pii_redact": "Masks personal data in input, output, tool calls and tool results.",
    "cost_cap": "Caps a run at its contract's cost_max_usd, or else at $0.10.",
}
_SWITCHES = {"human_in_the_loop": {"type": "boolean", "default": False}}


class Offerings:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._models = studio, studio.definitions.models

    async def catalog(self, caller: Caller, project_id: str | None) -> Catalog:
        return await asyncio.to_thread(self._catalog, caller, project_id, await self._listed())

    def _catalog(self, caller: Caller, project_id: str | None, models: dict[str, Provider]) -> Catalog:
        studio = self._studio
        with studio.database.read() as connection:
            grants = []
            if project_id is not None:
                studio.projects.choose(connection, caller, project_id, "viewer")
                grants = [
                    *Workspace(studio, connection, project_id).grants,
                    *offers_of_files(connection, [project_id]),
                ]
            rules = studio.definitions.rules(connection, grants)
            served = offers_of_files(
                connection, studio.definitions.files.projects.values() if caller.admin else ()
            )
        offers = ({offer.key: offer for offer in served.values()} | dict(rules.offers)).values()
        guardrails = {
            name: GuardrailOffer(name=name, description=text, source="built in")
            for name, text in _BUILT_IN_GUARDRAILS.items()
        }
        guardrails |= {
            each.key[1]: GuardrailOffer(name=each.key[1], description="", source=each.source)
            for each in offers
            if each.key[0] == "guardrails"
        }
        others = [
            PatternOffer(
                name=name, description="", roles=[], flat_role=None, config_schema={"type": "object"}
            )
            for name in sorted(rules.patterns)
        ]
        return Catalog(
            patterns=[*_patterns(), *others],
            tools=[_tool(each) for each in offers if each.key[0] == "tools"],
            guardrails=list(guardrails.values()),
            guardrail_types=_guardrail_types(),
            models=_offers(models),
            default_model=self._models.default,
            forced_model=self._models.forced,
            variables=sorted(rules.variables),
        )

    async def _listed(self) -> dict[str, Provider]:
        found = await self._models.catalog.list_models(None)
        models = {}
        for name in filter(None, [self._models.default, *found]):
            with suppress(ConfigError):  # such as the gateway's mock, which no real run may use
                models[name] = await asyncio.to_thread(self._models.find, name)
        return models

    async def providers(self, caller: Caller, project_id: str | None) -> Providers:
        """Nothing is called, but servers are asked which models they have."""
        return await asyncio.to_thread(self._providers, caller, project_id, await self._listed())

    def _providers(self, caller: Caller, project_id: str | None, models: dict[str, Provider]) -> Providers:
        config, bindings = self._studio.config, []
        if project_id is not None:
            with self._studio.database.read() as connection:
                self._studio.projects.choose(connection, caller, project_id, "viewer")
                entries = Workspace(self._studio, connection, project_id).entries
            for name in names_in(entries, "providers"):
                bindings.append(self._binding(project_id, name, mapping(entries["providers", name])))
        keyed = {
            each.name: (each.key_variables[0], key_variable(each)) for each in (OPENAI, ANTHROPIC, GEMINI)
        }
        keyed["ollama"] = (OLLAMA_VARIABLE, os.environ.get(OLLAMA_VARIABLE))
        return Providers(
            vendors=[
                Vendor(name=name, configured=bool(found) and config.vendor_models, variable=variable)
                for name, (variable, found) in keyed.items()
            ],
            upstreams=[each.name for each in config.upstreams],
            models=_offers(models),
            bindings=bindings,
            default_model=self._models.default,
            forced_model=self._models.forced,
        )

    def _binding(self, project_id: str, name: str, entry: Data) -> Binding:
        price, problem = None, None
        try:
            price = self._callable(project_id, name).price_for(0)
        except ConfigError as error:
            problem = scrub(issues_in(error)[0].message)
        return Binding(
            name=name,
            model=str(entry.get("model") or ""),
            fallback=str(entry.get("fallback_ref") or "") or None,
            routes_to=[str(each) for each in listed(mapping(entry.get("routing")).get("models"))],
            input_price=price.input if price else None,
            output_price=price.output if price else None,
            problem=problem,
        )

    def _callable(self, project_id: str, name: str) -> Provider:
        from stretto_blueprint.readiness import models_behind

        found = self._studio.definitions.model(project_id, name)
        if variable := blueprints.missing_key(models_behind(found)[0]):
            raise ConfigError(f"It needs a key. Set {variable}.")
        return found

    async def health(self, caller: Caller, project_id: str | None, name: str) -> ModelHealth:
        """Makes one call of a few tokens, which the caller's key pays for."""
        from stretto_patterns import Pipeline

        def find() -> tuple[Provider, Hooks]:
            with self._studio.database.read() as connection:
                chosen = self._studio.projects.choose(connection, caller, project_id)
            return self._callable(chosen.id, name), self._studio.runs.allowances.of_key(caller.key)

        caller.require_allowed(name)
        try:
            model, hooks = await asyncio.to_thread(find)
        except ConfigError as error:
            return ModelHealth(model=name, status="unhealthy", latency_seconds=None, detail=scrub(str(error)))

        async def ask(_: str) -> str:
            return ModelHealth.model_validate(
                {"model": name, **vars(await check_health(model))}
            ).model_dump_json()

        with runs_under(hooks):  # a budget covers only the calls of a run
            return ModelHealth.model_validate_json((await Pipeline([ask]).run("")).output)


def _offers(models: dict[str, Provider]) -> list[ModelOffer]:
    prices = {name: model.price_for(0) for name, model in models.items()}
    return [
        ModelOffer(
            name=name,
            model_id=models[name].model_id,
            input_price=price.input if price else None,
            output_price=price.output if price else None,
        )
        for name, price in prices.items()
    ]


def _tool(offer: Offer) -> ToolOffer:
    from stretto_patterns import FunctionTool

    entry, name, tool = offer.entry, offer.key[1], None
    with suppress(ConfigError):  # a plan says what is wrong with it
        if found := offer.load():
            tool = found if isinstance(found, Tool) else FunctionTool(found, name=name)
    return ToolOffer(
        name=name,
        description=str(offer.written.get("description") or (tool.spec.description if tool else "")),
        kind=entry.toolkit_kind or "python",
        approval=bool(entry.approval or (tool and tool.approval)),
        source=offer.source,
        parameters=dict(tool.spec.schema) if tool else None,
    )


@cache
def _patterns() -> list[PatternOffer]:
    import stretto_patterns
    from stretto_blueprint.roles import BUILT_IN, Kind, Records

    def role(name: str, kind: Kind) -> PatternRole:
        if isinstance(kind, Records):
            return PatternRole(
                name=name, kind="records", fields=[role(*each) for each in kind.fields.items()]
            )
        return PatternRole(name=name, kind=kind, fields=[])

    def offer(name: str, description: str, properties: Data, roles: Any = None) -> PatternOffer:
        return PatternOffer(
            name=name,
            description=description,
            roles=[role(*each) for each in roles.kinds.items()] if roles else [],
            flat_role=(roles and roles.flat) or None,
            config_schema=_object(properties | _SWITCHES),
        )

    offers = [
        offer("graph", "Agents, tools and workflows as nodes, with branches and loops between them.", {})
    ]
    for name, roles in BUILT_IN.items():
        if name == "single":
            offers.append(offer(name, "One agent answers.", {}, roles))
        else:
            is_meta = name == "meta_orchestrator"
            cls = stretto_patterns.MetaOrchestrator if is_meta else stretto_patterns.get_pattern_class(name)
            offers.append(offer(name, _about(cls), _keywords(cls, PATTERN_CONFIG), roles))
    return offers


@cache
def _guardrail_types() -> list[GuardrailType]:
    from stretto_patterns import ContentGuard, LengthGuard, PIIGuard, SecretGuard

    classes = {"pii": PIIGuard, "secrets": SecretGuard, "content": ContentGuard, "length": LengthGuard}
    return [
        GuardrailType(type=name, description=_about(cls), config_schema=_object(_keywords(cls, GUARD_CONFIG)))
        for name, cls in classes.items()
    ]


def _about(cls: type) -> str:
    return " ".join((inspect.getdoc(cls) or "").partition("\n\n")[0].split())


def _object(properties: Data) -> Data:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _keywords(cls: Any, allowed: Collection[str]) -> Data:
    """The JSON Schema of each keyword of the class, from its type hint."""
    schemas = {}
    for name, parameter in inspect.signature(cls).parameters.items():
        if name in allowed:
            hint = bool if name == "plan_cache" else parameter.annotation
            # As typing.get_type_hints would, which also needs the hints of all the other parameters.
            adapter = TypeAdapter(eval(hint, cls.__init__.__globals__) if isinstance(hint, str) else hint)
            schema = adapter.json_schema()
            if choices := schema.get("$defs"):  # an enum, or its text
                schema = {"type": "string", "enum": next(iter(choices.values()))["enum"]}
            default = parameter.default
            schemas[name] = {**schema, "default": list(default) if isinstance(default, tuple) else default}
    return schemas
