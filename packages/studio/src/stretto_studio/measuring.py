"""What the optimization library is given: workflows from a blueprint's data, and evaluators by name."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from stretto_blueprint import load_blueprint, load_blueprint_from_str
from stretto_blueprint.imports import import_object
from stretto_optimization import (
    Design,
    Evaluator,
    FewShot,
    Models,
    Reflect,
    Store,
    Strategy,
    Tune,
    evaluator,
    llm_judge,
    read_spec,
    search_space,
)
from stretto_optimization.evaluators import BUILT_IN
from stretto_optimization.specs import copy_of, reachable
from stretto_patterns import Pattern
from stretto_protocols import ConfigError, Provider, database_url, describe, did_you_mean, digest, encoding_of
from stretto_studio.launch import Launch, ModelChoice, home

_OPTIONS_EXAMPLE = """tool_usage:'{"required": ["lookup"]}'"""


def open_store() -> Store:
    return Store(database_url() or home() / "evaluations.db")


class Subject:
    """One workflow of a blueprint file, and its variants. Leaving it closes all that it built."""

    def __init__(self, file: Path, workflow: str | None, models: ModelChoice, simulate: bool) -> None:
        workflows = load_blueprint(file).workflows
        if workflow is None and len(workflows) != 1:
            raise ConfigError(f"Name one of the workflows: {', '.join(workflows) or 'there is none'}.")
        self.file, self.workflow = file.resolve(), workflow or next(iter(workflows))
        self.launch = Launch(str(file), self.workflow, "simulated" if simulate else "real", models)
        # As written, so that no variable's value is stored or promoted.
        self.spec = read_spec(read_text(file))
        self._built = ExitStack()
        self.launch.compile(load_blueprint(file)).close()  # now, while an error can name its line

    def build(self, spec: dict[str, Any]) -> Pattern:
        spec = copy_of(spec)
        tracing = (spec.get("observability") or {}).get("tracing") or {"enabled": False}
        if tracing.get("exporter", "console") == "console" or self.launch.mode == "simulated":
            (spec.get("observability") or {}).pop("tracing", None)  # it would print every step of every case
        name = f"{self.file.name} (changed)"
        checked = load_blueprint_from_str(
            describe(spec), "json", name=name, folder=self.file.parent, env=os.environ
        )
        return self._built.enter_context(self.launch.compile(checked)).workflow(self.workflow)

    def alternatives(
        self, candidates: Sequence[str], vary: Sequence[str], space_file: Path | None, most: int
    ) -> dict[str, dict[str, Any]]:
        """Other files, other workflows in this one's place, and each combination of a search space."""
        found = {}
        for name in candidates:
            if name in self.spec["workflows"]:
                found[name] = in_place_of(self.spec, self.workflow, name)
            else:
                load_blueprint(name)
                found[name] = read_spec(read_text(Path(name)))
        space = read_spec(read_text(space_file)) if space_file else {}
        for text in vary:
            path, _, values = text.partition("=")
            space[path] = read_spec(f"values: [{values}]")["values"]
        if self.launch.models.model and any("provider" in path for path in space):
            raise ConfigError(
                "--model puts every agent on one model, so varying providers could change nothing."
            )
        return found | (search_space(self.spec, space, most) if space else {})

    def about(self) -> dict[str, Any]:
        """What a resume must not change, beyond the definition itself."""
        models = self.launch.models
        return {
            "file": str(self.file),
            "workflow": self.workflow,
            "simulated": self.launch.mode == "simulated",
            "models": digest(describe([models, self.spec.get("providers")]), 6),
        }

    def model(self, name: str | None = None) -> Provider:
        """A model to judge or propose: a provider of the blueprint, a model's name, or the first agent's."""
        if name is not None and name not in (self.spec.get("providers") or {}):
            if self.launch.mode == "real":
                return ModelChoice(name, self.launch.models.base_url, self.launch.models.price).provider()
            name = None
        agents = reachable(self.spec, self.workflow)[0]
        provider = name or (self.spec["agents"][agents[0]].get("provider") if agents else None)
        spec = {
            "metadata": {"name": "helper"},
            "providers": self.spec.get("providers"),
            "agents": {"helper": {"prompt": "", "provider": provider}},
            "workflows": {"helper": {"pattern": "single", "agents": {"agent": "helper"}}},
        }
        models = self.launch.models
        launch = Launch(
            "",
            "helper",
            self.launch.mode,
            ModelChoice(None, models.base_url, models.price) if name else models,
        )
        return (
            launch.compile(load_blueprint_from_str(describe(spec), "json", env=os.environ))
            .agents["helper"]
            .llm
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._built.close()


def read_text(file: Path) -> str:
    try:
        content = file.read_bytes()
        return content.decode(encoding_of(content, "utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"Cannot read {file}: {error}.") from None


def in_place_of(spec: Mapping[str, Any], workflow: str, other: str) -> dict[str, Any]:
    """The blueprint with its workflow `other` under the name `workflow`."""
    changed = copy_of(spec)
    changed["workflows"][workflow] = changed["workflows"][other]
    return changed


def named_strategies(
    names: Sequence[str], try_models: Sequence[str], keep_format: bool, proposer: Callable[[], Provider]
) -> list[Strategy]:
    makers: dict[str, Callable[[], Strategy]] = {
        "tune": lambda: Tune(hold_to_labels=not keep_format),
        "examples": FewShot,
        "reflect": lambda: Reflect(proposer()),
        "design": lambda: Design(proposer()),
    }
    for name in set(names) - set(makers):
        raise ConfigError(f"There is no strategy '{name}'. {did_you_mean(name, [*makers])}")
    return [*([Models(try_models)] if try_models else []), *(makers[name]() for name in names)]


def built_in_evaluator(name: str, options: Mapping[str, Any], model: Callable[[Any], Provider]) -> Evaluator:
    """`model` finds a judge by the option of that name."""
    given = {**options}
    return (
        llm_judge(model(given.pop("model", None)), **given)
        if name == "llm_judge"
        else BUILT_IN[name](**given)
    )


def named_evaluator(text: str, model: Callable[[str | None], Provider]) -> Evaluator:
    """`NAME`, `NAME:{JSON options}`, or Python's `file.py:name`."""
    name, _, rest = text.partition(":")
    if name not in (*BUILT_IN, "llm_judge"):
        if not rest or rest.lstrip().startswith("{"):
            known = did_you_mean(name, [*BUILT_IN, "llm_judge"])
            raise ConfigError(f"There is no evaluator '{name}'. {known} Name your own as file.py:function.")
        found = import_object(text, None)
        if not (isinstance(found, Evaluator) or callable(found)):
            raise ConfigError(f"{text} is not a function or an Evaluator.")
        return found if isinstance(found, Evaluator) else evaluator(found)
    try:
        return built_in_evaluator(name, json.loads(rest or "{}"), model)
    except (json.JSONDecodeError, TypeError) as error:
        raise ConfigError(
            f"The options of {name} do not fit: {error}. They are a JSON object, as in {_OPTIONS_EXAMPLE}."
        ) from None
