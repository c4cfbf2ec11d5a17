"""The server's configuration: the only place that names upstream addresses."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stretto_protocols import ConfigError, Provider, did_you_mean, register_secret
from stretto_providers import (
    FallbackChain,
    GatewayHook,
    GatewayLimits,
    ProviderRegistry,
    ProviderRouter,
    Upstream,
    model,
)
from stretto_providers.gateway.catalog import EchoModel

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec

_PRIVATE = "STRETTO_PRIVATE_"
_SETTINGS = (
    "models",
    "upstreams",
    "hooks",
    "vendor_models",
    "limits",
    "tools",
    "guardrails",
    "variables",
    "patterns",
)


@dataclass
class GatewayConfig:
    models: dict[str, Provider] = field(default_factory=dict)
    upstreams: list[Upstream] = field(default_factory=list)
    hooks: list[GatewayHook] = field(default_factory=list)
    vendor_models: bool = True
    limits: GatewayLimits = field(default_factory=GatewayLimits)
    #: What uploaded blueprints may use: its `tools` and `guardrails`, variables and third-party patterns.
    definitions: BlueprintSpec | None = None
    variables: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)


def load_config(path: Path | None) -> GatewayConfig:
    """What the file names, if there is one, and the private server that the environment names."""
    config = GatewayConfig()
    if path is not None:
        with _at(str(path)):
            data = _mapping(_parse(path), _SETTINGS)
            _read(config, data)
            config.hooks = _hooks(data.get("hooks") or [], path.parent)
            _read_offers(config, data, path.resolve().parent)
    if url := os.environ.get(f"{_PRIVATE}BASE_URL"):
        with _at(f"{_PRIVATE}BASE_URL"):
            _add_private(config, url)
    return config


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}") from None


def _parse(path: Path) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe", pure=True).load(path.read_text("utf-8-sig"))
    except (OSError, ValueError, YAMLError) as error:
        raise ConfigError(f"It cannot be read. {error}") from None


def _mapping(value: Any, known: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value := {} if value is None else value, dict) or not all(
        type(k) is str for k in value
    ):
        raise ConfigError("It must be a mapping from names to values.")
    for name in value:
        if known is not None and name not in known:
            raise ConfigError(f"There is no setting '{name}'. {did_you_mean(name, list(known))}")
    return dict(value)


def _read(config: GatewayConfig, data: dict[str, Any]) -> None:
    config.vendor_models = data.get("vendor_models", True)
    if not isinstance(config.vendor_models, bool):
        raise ConfigError("vendor_models is true or false.")
    with _at("limits"):
        config.limits = GatewayLimits(**_mapping(data.get("limits"), [f.name for f in fields(GatewayLimits)]))
    with _at("upstreams"):
        for name, entry in _mapping(data.get("upstreams")).items():
            with _at(name):
                options = _with_credentials(_mapping(entry))
                config.upstreams.append(Upstream(name, options.pop("provider", "openai"), **options))
    with _at("models"):
        for name, entry in _mapping(data.get("models")).items():
            with _at(name):
                config.models[name] = _provider(entry, config.models)


def _read_offers(config: GatewayConfig, data: dict[str, Any], folder: Path) -> None:
    for setting in ("variables", "patterns"):
        names = data.get(setting) or []
        if not isinstance(names, list) or not all(isinstance(each, str) for each in names):
            raise ConfigError(f"{setting} is a list of names.")
        setattr(config, setting, names)
    if config.variables:
        from stretto_blueprint.environment import is_secret

        if secret := next(filter(is_secret, config.variables), None):
            raise ConfigError(
                f"variables: {secret} is named like a secret, and any editor could read it. "
                "Use it inside a tool or an upstream."
            )
    if sections := {name: data[name] for name in ("tools", "guardrails") if data.get(name)}:
        from stretto_blueprint import BlueprintError, load_blueprint_from_str

        text = json.dumps(
            {"metadata": {"name": "config"}, "agents": {}, "workflows": {}, **sections}, default=str
        )
        try:
            config.definitions = load_blueprint_from_str(text, "json", folder=folder, env=os.environ)
        except BlueprintError as error:
            raise ConfigError("\n".join(f"{each.path}: {each.message}" for each in error.issues)) from None


def _hooks(references: Any, folder: Path) -> list[GatewayHook]:
    from stretto_blueprint.imports import import_object

    if not isinstance(references, list) or not all(
        isinstance(each, str) and ":" in each for each in references
    ):
        raise ConfigError("hooks is a list of names such as policy.py:Policy.")
    found = [import_object(each, folder) for each in references]
    return [each() if isinstance(each, type) else each for each in found]


def _provider(entry: Any, earlier: dict[str, Provider]) -> Provider:
    if isinstance(entry, str):
        return earlier.get(entry) or (EchoModel() if entry.startswith("mock:") else _model(entry))
    entry = _mapping(entry)
    if "fallback" in entry:
        return FallbackChain(_members(_mapping(entry, ["fallback"])["fallback"], earlier))
    if "route" in entry:
        members = _members(_mapping(entry, ["route", "strategy"])["route"], earlier)
        registry = ProviderRegistry({f"{n}:{each.model_id}": each for n, each in enumerate(members, 1)})
        return ProviderRouter(registry, entry.get("strategy", "capability_first"))
    if "model" not in entry:
        raise ConfigError("Give it a model, a fallback list or a route list.")
    return _model(entry.pop("model"), **_with_credentials(entry))


def _model(name: str, **options: Any) -> Provider:
    from stretto_blueprint import missing_key

    if variable := missing_key(made := model(name, **options)):
        raise ConfigError(f"{made.model_id} needs a key. Set {variable}.")
    return made


def _members(entries: Any, earlier: dict[str, Provider]) -> list[Provider]:
    if not isinstance(entries, list) or not entries:
        raise ConfigError("fallback and route take a list of one or more models.")
    return [_provider(entry, earlier) for entry in entries]


def _with_credentials(options: dict[str, Any]) -> dict[str, Any]:
    """Turn `api_key_env` and `auth_header` into the options of `model()`."""
    if "api_key" in options:
        raise ConfigError("Keep the key out of this file: name its variable in api_key_env.")
    variable, header = options.pop("api_key_env", None), options.pop("auth_header", None)
    token = os.environ.get(str(variable), "").strip() if variable else ""
    if (variable or header) and not token:
        raise ConfigError(f"Set the variable {variable}." if variable else "auth_header needs api_key_env.")
    register_secret(token.rpartition(" ")[2])
    if token and (str(header or "authorization").lower() != "authorization" or " " in token):
        options["headers"] = {**_mapping(options.get("headers")), str(header or "Authorization"): token}
        token = ""
    # A server of one's own never gets the vendor's key unasked.
    return {**options, "api_key": token} if variable or options.get("base_url") else options


def _add_private(config: GatewayConfig, url: str) -> None:
    options: dict[str, Any] = {"base_url": url}
    if os.environ.get(variable := f"{_PRIVATE}AUTH_TOKEN"):
        options |= {"api_key_env": variable, "auth_header": os.environ.get(f"{_PRIVATE}AUTH_HEADER")}
    options, provider = _with_credentials(options), os.environ.get(f"{_PRIVATE}PROVIDER") or "openai"
    public, own = os.environ.get(f"{_PRIVATE}MODEL_ID"), os.environ.get(f"{_PRIVATE}UPSTREAM_MODEL")
    if public or own:
        config.models[public or f"private/{own}"] = model(f"{provider}:{own or public}", **options)
    else:
        config.upstreams.append(Upstream("private", provider, **options))
