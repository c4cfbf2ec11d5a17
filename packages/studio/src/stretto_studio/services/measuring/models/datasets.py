"""Datasets: a working set that is edited, and versions that never change."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from stretto_studio.services.models import Description, Input, Name, Output

Split = Literal["train", "validation", "held_out"]
DatasetFormat = Literal["csv", "tsv", "jsonl", "json", "yaml"]
Id = Annotated[str, StringConstraints(min_length=1, max_length=300)]
Number = Annotated[int, Field(ge=1, lt=2**31)]

MAX_KEY_CHARS = 200


class NewCase(Input):
    input: Any = Field(description="The task. Data that is not text is sent as JSON.")
    expected: Any = None
    key: str | None = Field(
        default=None,
        max_length=MAX_KEY_CHARS,
        description="Names the case across versions. By default, a hash of the input.",
    )
    split: Split | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)


class DatasetCase(Output):
    #: Its place in the dataset.
    id: int
    key: str
    input: str
    expected: Any
    split: Split | None
    metadata: dict[str, Any]


class DatasetFile(Input):
    name: Name = Field(description="Its ending says the format: .csv, .tsv, .jsonl, .json or .yaml.")
    content: str = Field(description="The file's bytes, in base64.")
    columns: dict[Literal["key", "input", "expected", "split"], Name] = Field(
        default_factory=dict, description='The file\'s names for our columns, such as {"input": "text"}.'
    )
    encoding: Name | None = Field(default=None, description="If it is not UTF-8 or UTF-16.")


class DatasetPreview(Output):
    #: The file's own, in lower case.
    columns: list[str]
    cases: int
    sample: list[DatasetCase]
    #: Why it cannot be imported, or nothing.
    problem: str


class NewDataset(Input):
    name: Name
    description: Description = ""
    cases: list[NewCase] = Field(default_factory=list)
    file: DatasetFile | None = None


class DatasetChange(Input):
    name: Name | None = None
    description: Description | None = None


class CaseEdits(Input):
    cases: list[NewCase] = Field(default_factory=list, description="Each replaces the case with its key.")
    remove: list[Id] = Field(default_factory=list, max_length=10_000, description="Keys.")


class DatasetImport(Input):
    file: DatasetFile
    replace: bool = Field(default=False, description="Empty the working set first.")


class CaseFromRun(Input):
    run_id: Id
    expected: Any = Field(default=None, description="Left out, it is the answer that the run gave.")
    split: Split | None = None


class CasesEdited(Output):
    added: int
    replaced: int
    removed: int
    #: How many the working set has now.
    cases: int


class Dataset(Output):
    id: str
    project_id: str
    name: str
    description: str
    cases: int
    #: The version that the working set was last published as.
    version: int | None
    #: Whether it was edited since.
    edited: bool
    #: The built-in bundle that it came from.
    bundle: str | None
    created: datetime
    updated: datetime


class DatasetVersion(Output):
    id: str
    dataset_id: str
    number: int
    hash: str
    cases: int
    #: How many cases the optimizer gets for training, validation and the held-out test.
    splits: dict[str, int]
    created_by: str
    created: datetime
