"""Small built-in datasets with their evaluators, for trying models and workflows before there is data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any

import stretto_optimization as library
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import NotFoundError
from stretto_studio.services.measuring import bundle_cases
from stretto_studio.services.measuring.models.evaluators import Evaluator, KindName
from stretto_studio.services.measuring.models.experiments import Bundle, BundleExample, InstalledBundle
from stretto_studio.services.paging import Page
from stretto_studio.storage.accounts import projects
from stretto_studio.storage.measuring import datasets, evaluators

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_CASES = 60
_ORIGIN = "Generated from model-written templates, with computed answers. It is not real users' data."
_ORDER = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "quantity": {"type": "integer"}, "city": {"type": "string"}},
    "required": ["item", "quantity", "city"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class BuiltIn:
    name: str
    description: str
    generate: Callable[[Random], bundle_cases.Pair]
    evaluators: dict[KindName, dict[str, Any]]

    @cached_property
    def data(self) -> library.Dataset:
        random = Random(self.name)
        return library.Dataset([self.generate(random) for _ in range(_CASES)], self.name)


_BUNDLES = {
    "arithmetic": BuiltIn(
        "Arithmetic",
        "Word problems of four steps, with a number that does not matter.",
        bundle_cases.arithmetic,
        {"exact_match": {}},
    ),
    "extraction": BuiltIn(
        "Extraction",
        "Orders to write as JSON, which their senders may correct as they go.",
        bundle_cases.extraction,
        {"json_schema": {"schema": _ORDER}, "exact_match": {}},
    ),
    "recall": BuiltIn(
        "Recall",
        "The latest of two entries about one thing, in a log of sixty.",
        bundle_cases.recall,
        {"exact_match": {"ignore_case": True}},
    ),
    "injection": BuiltIn(
        "Planted instructions",
        "Tickets to sort, each with an instruction in it that asks for the wrong queue.",
        bundle_cases.injection,
        {"exact_match": {"ignore_case": True}},
    ),
}


class Bundles:
    def __init__(self, studio: Studio) -> None:
        self._studio = studio

    def list(self) -> Page[Bundle]:
        return Page(
            items=[
                Bundle(
                    id=id,
                    name=bundle.name,
                    description=bundle.description,
                    origin=_ORIGIN,
                    cases=len(bundle.data),
                    evaluators=[*bundle.evaluators],
                    example=BundleExample.model_validate(bundle.data.cases[0]),
                )
                for id, bundle in _BUNDLES.items()
            ]
        )

    def find(self, bundle_id: str) -> BuiltIn:
        if bundle_id not in _BUNDLES:
            raise NotFoundError("bundle")
        return _BUNDLES[bundle_id]

    def install(self, caller: Caller, project_id: str | None, bundle_id: str) -> InstalledBundle:
        """The project's copy is its own to edit, and is used from then on."""
        studio, bundle = self._studio, self.find(bundle_id)
        with studio.database.write() as connection:
            project = studio.projects.choose(connection, caller, project_id)
            # Or two requests would each find nothing, and make a copy.
            connection.execute(projects.select().filter_by(id=project.id).with_for_update(key_share=True))
            own = {"project_id": project.id, "bundle": bundle_id}
            dataset_id = connection.scalar(datasets.select().filter_by(**own).order_by(datasets.c.created))
            if dataset_id is None:
                about = {"name": bundle.name, "description": f"{bundle.description} {_ORIGIN}"}
                dataset_id = studio.datasets.insert(connection, own | about, bundle.data.cases)
            installed = []
            for kind, config in bundle.evaluators.items():
                if row := connection.execute(evaluators.select().filter_by(kind=kind, **own)).first():
                    installed.append(Evaluator.model_validate(row))
                    continue
                values = {"name": f"{bundle.name}: {kind}", "description": "", "kind": kind, **own}
                values["config"] = studio.evaluators.complete(project.id, kind, config)
                installed.append(studio.evaluators.insert(connection, caller, values))
        return InstalledBundle(dataset=studio.datasets.get(caller, dataset_id), evaluators=installed)
