"""Evaluators and their revisions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from time import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from pydantic import ValidationError

import stretto_optimization as library
from stretto_protocols import ConfigError, canonical, digest
from stretto_studio.measuring import built_in_evaluator
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import NotFoundError
from stretto_studio.services.measuring.kinds import KINDS
from stretto_studio.services.measuring.models.evaluators import (
    Evaluator,
    EvaluatorChange,
    EvaluatorCheck,
    EvaluatorChoice,
    EvaluatorKind,
    EvaluatorRevision,
    KindName,
    NewEvaluator,
)
from stretto_studio.services.measuring.models.work import PinnedEvaluator
from stretto_studio.services.measuring.pins import require_unpinned
from stretto_studio.services.models import Issue
from stretto_studio.services.paging import FIRST_PAGE, Page, Paging, paginate
from stretto_studio.storage.columns import new_id
from stretto_studio.storage.measuring import evaluator_revisions, evaluators, measurement_pins

if TYPE_CHECKING:
    from stretto_studio.studio import Studio


class Evaluators:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database

    def kinds(self) -> Page[EvaluatorKind]:
        schemas = {kind: model.model_json_schema() for kind, model in KINDS.items()}
        return Page(
            items=[
                EvaluatorKind(
                    kind=kind, title=each["title"], description=each["description"], config_schema=each
                )
                for kind, each in schemas.items()
            ]
        )

    def check(
        self, caller: Caller, project_id: str | None, kind: KindName, config: Mapping[str, Any] | str
    ) -> EvaluatorCheck:
        """`config` may be JSON text."""
        with self._database.read() as connection:
            project = self._studio.projects.choose(connection, caller, project_id, "viewer")
        issues = self._examine(project.id, kind, config)[1]
        return EvaluatorCheck(valid=not issues, issues=[*issues])

    def create(self, caller: Caller, project_id: str | None, new: NewEvaluator) -> Evaluator:
        with self._database.read() as connection:
            project = self._studio.projects.choose(connection, caller, project_id)
        values = new.model_dump() | {"config": self.complete(project.id, new.kind, new.config)}
        with self._database.write() as connection:
            return self.insert(connection, caller, {"project_id": project.id, **values})

    def insert(self, connection: sa.Connection, caller: Caller, values: dict[str, Any]) -> Evaluator:
        new = evaluators.insert().values(id=new_id("evr"), revision=1, **values)
        row = connection.execute(new.returning(evaluators)).one()
        _add_revision(connection, caller, row)
        return Evaluator.model_validate(row)

    def list(self, caller: Caller, project_id: str | None, paging: Paging = FIRST_PAGE) -> Page[Evaluator]:
        query = evaluators.select().where(caller.sees(evaluators.c.project_id, project_id))
        order = (evaluators.c.created, evaluators.c.id)
        with self._database.read() as connection:
            return paginate(connection, query, order, paging, Evaluator.model_validate)

    def get(self, caller: Caller, evaluator_id: str) -> Evaluator:
        with self._database.read() as connection:
            return Evaluator.model_validate(caller.fetch(connection, evaluators, evaluator_id, "evaluator"))

    def change(self, caller: Caller, evaluator_id: str, change: EvaluatorChange) -> Evaluator:
        known, values = self.get(caller, evaluator_id), change.model_dump(exclude_none=True)
        caller.require(known.project_id, "editor")
        if change.config is not None:
            values["config"] = self.complete(known.project_id, known.kind, change.config)
        with self._database.write() as connection:
            old = caller.fetch(connection, evaluators, evaluator_id, "evaluator", "editor", lock=True)
            is_revised = canonical(values.get("config", old.config)) != canonical(old.config)
            values |= {"revision": old.revision + is_revised, "updated": time()}
            update = evaluators.update().filter_by(id=evaluator_id).values(values)
            row = connection.execute(update.returning(evaluators)).one()
            if is_revised:
                _add_revision(connection, caller, row)
        return Evaluator.model_validate(row)

    def delete(self, caller: Caller, evaluator_id: str) -> None:
        with self._database.write() as connection:
            caller.fetch(connection, evaluators, evaluator_id, "evaluator", "editor", lock=True)
            revisions = sa.select(evaluator_revisions.c.id).filter_by(evaluator_id=evaluator_id)
            require_unpinned(connection, measurement_pins.c.evaluator_revision_id, revisions)
            connection.execute(evaluators.delete().filter_by(id=evaluator_id))

    def revisions(
        self, caller: Caller, evaluator_id: str, paging: Paging = FIRST_PAGE
    ) -> Page[EvaluatorRevision]:
        query = evaluator_revisions.select().filter_by(evaluator_id=evaluator_id)
        with self._database.read() as connection:
            caller.fetch(connection, evaluators, evaluator_id, "evaluator")
            order = [evaluator_revisions.c.number]
            return paginate(connection, query, order, paging, EvaluatorRevision.model_validate)

    def pin(
        self, caller: Caller, project_id: str, choices: Sequence[str | EvaluatorChoice]
    ) -> Sequence[PinnedEvaluator]:
        """Only the project's own. Whoever asks has checked the caller's role."""
        if not choices:
            raise ConfigError("Choose at least one evaluator.")
        pins: dict[str, PinnedEvaluator] = {}
        with self._database.read() as connection:
            for choice in choices:
                id, number = (choice, None) if isinstance(choice, str) else (choice.id, choice.revision)
                row = connection.execute(evaluators.select().filter_by(id=id, project_id=project_id)).first()
                if row is None:
                    raise NotFoundError("evaluator")
                query = evaluator_revisions.select().filter_by(evaluator_id=id, number=number or row.revision)
                if (revision := connection.execute(query).first()) is None:
                    raise NotFoundError("revision of the evaluator")
                if row.kind == "llm_judge":
                    caller.require_allowed(revision.config["model"])
                name = row.name
                while name in pins:
                    name = f"{name}#{len(pins) + 1}"
                pins[name] = PinnedEvaluator(
                    id=id,
                    name=name,
                    kind=row.kind,
                    revision_id=revision.id,
                    revision=revision.number,
                    hash=revision.hash,
                )
        return [*pins.values()]

    def load(self, project_id: str, pins: Sequence[PinnedEvaluator]) -> Sequence[library.Evaluator]:
        query = evaluator_revisions.select().where(
            evaluator_revisions.c.id.in_(pin.revision_id for pin in pins)
        )
        with self._database.read() as connection:
            configs = {row.id: row.config for row in connection.execute(query)}
        return [
            replace(self.make(project_id, pin.kind, configs[pin.revision_id]), label=pin.name) for pin in pins
        ]

    def make(self, project_id: str, kind: KindName, config: Mapping[str, Any]) -> library.Evaluator:
        options = {name: value for name, value in config.items() if value != []}
        if kind == "json_schema":
            from stretto_blueprint.shapes import validator_class

            options["validator_class"] = validator_class()
        return built_in_evaluator(kind, options, partial(self._studio.definitions.model, project_id))

    def complete(self, project_id: str, kind: KindName, config: Mapping[str, Any]) -> dict[str, Any]:
        """With its defaults written out, so that a revision means the same in a later release."""
        completed, issues = self._examine(project_id, kind, config)
        if issues:
            raise ConfigError(" ".join(f"{each.path}: {each.message}" for each in issues))
        return completed

    def _examine(
        self, project_id: str, kind: KindName, config: Mapping[str, Any] | str
    ) -> tuple[dict[str, Any], Sequence[Issue]]:
        model = KINDS[kind]
        try:
            checked = (
                model.model_validate_json(config) if isinstance(config, str) else model.model_validate(config)
            )
            self.make(project_id, kind, completed := checked.model_dump(by_alias=True))
        except ValidationError as error:
            return {}, [
                Issue(
                    path=".".join(map(str, ("config", *each["loc"]))),
                    message=f"{each['msg'].removeprefix('Value error, ')}.",
                )
                for each in error.errors()
            ]
        except ConfigError as error:
            return {}, [Issue(path="config.model" if kind == "llm_judge" else "config", message=str(error))]
        return completed, []


def _add_revision(connection: sa.Connection, caller: Caller, evaluator: sa.Row[Any]) -> None:
    connection.execute(
        evaluator_revisions.insert().values(
            id=new_id("rev"),
            evaluator_id=evaluator.id,
            number=evaluator.revision,
            hash=digest(canonical([evaluator.kind, evaluator.config]), 8),
            config=evaluator.config,
            created_by=caller.name,
        )
    )
