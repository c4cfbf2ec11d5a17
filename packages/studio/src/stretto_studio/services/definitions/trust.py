"""Loads a blueprint under the rules of its project: a served file is trusted, and nothing else is."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import stretto_blueprint as blueprints
from stretto_blueprint import BlueprintError, ValidationIssue
from stretto_blueprint.errors import Location, Severity
from stretto_protocols import ConfigError, Provider, scrub
from stretto_studio.launch import NATIVE
from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.allowed import ADJUSTABLE, CONNECTION, refusals
from stretto_studio.services.definitions.documents import Data, Entries, Key, entries_of, mapping, mentions
from stretto_studio.services.definitions.offers import Offer, variables_in
from stretto_studio.services.definitions.served_models import ServedModels
from stretto_studio.services.models import Issue

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec

_DEFAULT_BINDING = "(default)"
_MOST_ISSUES = 200


def issues_of(found: list[ValidationIssue]) -> list[Issue]:
    return [
        Issue.model_validate(vars(each) | {"message": scrub(each.message)}) for each in found[:_MOST_ISSUES]
    ]


def issues_in(error: ConfigError) -> list[ValidationIssue]:
    return error.issues if isinstance(error, BlueprintError) else [ValidationIssue("", str(error))]


@dataclass(frozen=True)
class Rules:
    models: ServedModels
    #: The served file, if the text is the operator's own.
    file: str | None = None
    offers: Mapping[Key, Offer] = field(default_factory=dict)
    variables: frozenset[str] = frozenset()
    #: Third-party patterns.
    patterns: frozenset[str] = frozenset()


@dataclass
class Checked:
    issues: list[ValidationIssue] = field(default_factory=list)
    #: With the operator's entries filled in. `None` if there are errors.
    spec: BlueprintSpec | None = None
    #: In the schema's own spelling, without what was filled in.
    written: Data = field(default_factory=dict)
    #: The server's model for each binding.
    providers: dict[str, Provider] = field(default_factory=dict)
    used: list[Offer] = field(default_factory=list)
    #: Warnings that stop a real run.
    lacking: list[ValidationIssue] = field(default_factory=list)

    def require(self) -> BlueprintSpec:
        if self.spec is None:
            raise BlueprintError(issue for issue in self.issues if issue.severity == "error")
        return self.spec


def check(text: str, rules: Rules, accepted: Entries | None = None) -> Checked:
    """Nothing is imported or called. `accepted` are entries that passed when a version was made."""
    try:
        texts.tree(text)
    except BlueprintError as error:
        return Checked(error.issues)
    upload = None if rules.file else _Upload(text, rules, accepted or {})
    checked = upload.checked if upload else Checked()
    options: dict[str, Any] = {
        "fmt": "json" if texts.is_json(text) else "yaml",
        "name": Path(rules.file).name if rules.file else texts.NAME,
        "folder": Path(rules.file).parent if rules.file else None,
        "env": {name: os.environ.get(name, "") for name in rules.variables} if upload else os.environ,
        "allow_unset": True,
    }
    spec = None
    try:
        spec = blueprints.load_blueprint_from_str(text, validate=False, **options)
    except BlueprintError:
        try:
            blueprints.load_blueprint_from_str(text, **options)  # again, for the errors beyond its shape
        except BlueprintError as error:
            found = error.issues
    else:
        checked.written = blueprints.as_written(spec)
        if upload:
            upload.complete(spec)
        found = blueprints.BlueprintValidator().validate(spec)
    # A misspelt key needs no refusal besides, and a refused variable no advice to set it.
    wrong = {issue.path for issue in found if issue.severity == "error"}
    own = [issue for issue in checked.issues if issue.path not in wrong]
    refused = {issue.path for issue in own if issue.severity == "error"}
    issues = [*own, *(issue for issue in found if issue.path not in refused)]
    checked.issues = sorted(dict.fromkeys(issues), key=lambda issue: (issue.line, issue.column))
    checked.spec = None if wrong or refused else spec
    return checked


class _Upload:
    def __init__(self, text: str, rules: Rules, accepted: Entries) -> None:
        from stretto_blueprint.source import Source

        self.rules, self.checked = rules, Checked()
        self.source = Source(texts.NAME, root=texts.tree(text))
        data = texts.read(text)
        self.entries = entries_of(data)
        #: The operator's entries that it uses, each with the keys that it gives a value of its own.
        self.adopted: dict[Key, list[str]] = {}
        for key in dict.fromkeys(
            [*self.entries, *(k for e in self.entries for k in mentions(self.entries, e))]
        ):
            if key in rules.offers and key[0] in ADJUSTABLE:
                self._adopt(rules.offers[key], mapping(accepted.get(key)))
        exempt: set[Location] = set(self.adopted)
        for name, workflow in mapping(data.get("workflows")).items():
            if str(mapping(workflow).get("pattern")) in rules.patterns:
                exempt.add(("workflows", name, "config"))
        for at, message in refusals(data, exempt):
            self._add(at, message, at_key=True)

    def _add(self, at: Location, message: str, severity: Severity = "error", at_key: bool = False) -> None:
        self.checked.issues.append(self.source.issue(at, message, severity, at_key=at_key))

    def _lacks(self, at: Location, message: str) -> None:
        self._add(at, f"{message} Until then it can only be simulated.", "warning")
        self.checked.lacking.append(self.source.issue(at, message))

    def _adopt(self, offer: Offer, accepted: Data) -> None:
        key, theirs = offer.key, offer.written
        own = {name: value for name, value in mapping(self.entries.get(key)).items() if value is not None}
        differing = [name for name in own if own[name] != theirs.get(name)]
        adjusted = [name for name in differing if name in ADJUSTABLE[key[0]]]
        foreign = [name for name in differing if name not in adjusted]
        if key[0] == "providers":
            # Only a copy of the whole binding: a part of it might send its key elsewhere.
            is_copy = not foreign and theirs.keys() - {"fallback_ref"} <= own.keys()
            if is_copy or (own == accepted and own.keys() & {"base_url", "api_key_env", "price"}):
                self.adopted[key] = ["fallback_ref"]
            return
        if foreign and offer.project_id and own.keys() & {"type", "ui"}:
            return  # any upload may define these, and only --config reserves a name
        self.adopted[key] = adjusted
        for name in foreign:
            if own[name] != accepted.get(name):  # else the operator's entry has changed since, and holds
                message = f"The server defines '{key[1]}' otherwise. Leave out '{name}', or use another name."
                self._add((*key, name), message, at_key=True)

    def complete(self, spec: BlueprintSpec) -> None:
        """Check the values, and fill in what the operator defines."""
        for key, adjusted in self.adopted.items():
            self._fill_in(spec, self.rules.offers[key], adjusted)
        for at, text in spec.source.references.written.items():
            is_theirs = at[:2] in self.adopted and at[2] not in self.adopted[str(at[0]), str(at[1])]
            for name in () if is_theirs else variables_in(text):
                if name not in self.rules.variables:
                    advice = "Its operator lists those under 'variables:' in --config."
                    self._add(at, f"An uploaded blueprint cannot read the server's variable {name}. {advice}")
        for name, guardrail in spec.guardrails.items():
            if guardrail.type == "content" and ("guardrails", name) not in self.adopted:
                guardrail.config = guardrail.config | {"linear": True}
        self._check_choices(spec)
        self._choose_models(spec)

    def _fill_in(self, spec: BlueprintSpec, offer: Offer, adjusted: list[str]) -> None:
        section, name = key = offer.key
        entries, theirs = getattr(spec, section), offer.entry
        changes = {each: getattr(entries[name], each) for each in adjusted}
        if section == "tools":
            if theirs.approval and changes.pop("approval", True) is False:
                self._add((*key, "approval"), "The operator requires approval for this tool.")
            if changes.get("idempotent"):
                self._add((*key, "idempotent"), "Only the operator can say that a tool is safe to repeat.")
            if theirs.timeout_seconds and changes.get("timeout_seconds", 0) > theirs.timeout_seconds:
                self._add(
                    (*key, "timeout_seconds"), f"The operator allows at most {theirs.timeout_seconds:g}."
                )
        entries[name] = theirs.model_copy(update=changes)
        self.checked.used.append(offer)

        def is_theirs(at: Location) -> bool:
            return at[:2] == key and at[2] not in adjusted

        # So that `as_written` shows none of the operator's values.
        own, given = spec.source.references, offer.spec.source.references
        own.written = {at: text for at, text in own.written.items() if not is_theirs(at)}
        own.written |= {at: text for at, text in given.written.items() if is_theirs(at)}
        own.unset = [each for each in own.unset if not is_theirs(each[0])]
        own.unset += [each for each in given.unset if is_theirs(each[0])]

    def _check_choices(self, spec: BlueprintSpec) -> None:
        from stretto_blueprint.adapters.registry import PYAGENT_RUNTIMES
        from stretto_blueprint.roles import is_ours
        from stretto_patterns import list_patterns

        if spec.package and spec.package.runtime not in (NATIVE, *PYAGENT_RUNTIMES):
            self._add(("package", "runtime"), f"The server runs blueprints only on '{NATIVE}'.")
        tracing = spec.observability and spec.observability.tracing
        if tracing and tracing.exporter != "console":
            message = (
                "An uploaded blueprint cannot send traces elsewhere. The server keeps every run's steps."
            )
            self._add(("observability", "tracing", "exporter"), message)
        for name, workflow in spec.workflows.items():
            pattern = workflow.pattern
            if not is_ours(pattern) and pattern not in self.rules.patterns and pattern in list_patterns():
                message = (
                    "This pattern is not built in. The operator allows it under 'patterns:' in --config."
                )
                self._add(("workflows", name, "pattern"), message)

    def _choose_models(self, spec: BlueprintSpec) -> None:
        models = self.rules.models
        for name, binding in spec.providers.items():
            at = ("providers", name)
            if at in self.adopted or not binding.model:
                continue
            prefix = f"{binding.provider}:" if binding.provider else ""
            model = prefix + binding.model.removeprefix(prefix)
            if reason := models.refusal(model):
                self._add((*at, "model"), reason)
            elif not models.forced:
                self._choose(name, model, (*at, "model"))
                for key in binding.model_fields_set.intersection(CONNECTION):
                    self._add(
                        (*at, key), "This has no effect here: the server sets it for each model.", "warning"
                    )
        unbound = [] if models.forced else [name for name, each in spec.agents.items() if not each.provider]
        if unbound and models.default:
            spec.providers[_DEFAULT_BINDING] = blueprints.ProviderBindingSpec(model=models.default)
            self._choose(_DEFAULT_BINDING, models.default, ("agents", unbound[0]))
            for name in unbound:
                spec.agents[name].provider = _DEFAULT_BINDING
        elif unbound:
            advice = "Start it with --model, or with a vendor's key such as OPENAI_API_KEY."
            self._lacks(("agents", unbound[0]), f"The server has no model for this agent. {advice}")

    def _choose(self, binding: str, model: str, at: Location) -> None:
        try:
            self.checked.providers[binding] = self.rules.models.find(model)
        except ConfigError as error:
            self._lacks(at, str(error))
