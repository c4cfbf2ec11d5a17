"""Cases, and immutable versions of sets of them."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from unicodedata import normalize

from stretto_optimization.dataset_files import Row, column_name, read_file, read_rows, rows_as_text
from stretto_optimization.errors import DatasetError
from stretto_optimization.records import VERSION, readable
from stretto_optimization.store import Store
from stretto_protocols import Message, RunRecord, canonical, describe, did_you_mean, digest

SPLITS = TRAIN, VALIDATION, HELD_OUT = ("train", "validation", "held_out")
_SPELLINGS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "val", "valid", "dev"), VALIDATION),
    **dict.fromkeys(("heldout", "holdout", "test"), HELD_OUT),
}
_COLUMNS = ("key", "input", "expected", "split")


@dataclass(frozen=True, slots=True)
class Case:
    """`key` names it across versions; left out, it comes from the input. Other columns are `metadata`."""

    input: str
    expected: Any = None
    key: str = ""
    split: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        own = {name: value for name in _COLUMNS if (value := getattr(self, name)) not in (None, "")}
        return {**own, **self.metadata}

    @property
    def digest(self) -> str:
        """What a result depends on."""
        return digest(canonical([self.input, self.expected, self.metadata]), 6)


class Dataset:
    """Cases: `Case`s, mappings, `(input, expected)` pairs, or inputs alone."""

    def __init__(self, cases: Iterable[Any], name: str = "dataset") -> None:
        self.name = name
        self.cases = _read_cases(((f"Case {number}", row) for number, row in enumerate(cases, 1)), {}, name)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        max_bytes: int = 2**30,
    ) -> Dataset:
        """Read a CSV, JSON Lines, JSON or YAML file. `columns` renames: `{"input": "text"}`."""
        return cls.from_bytes(read_file(Path(path), max_bytes), str(path), columns=columns, encoding=encoding)

    @classmethod
    def from_bytes(
        cls,
        content: bytes,
        name: str,
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> Dataset:
        """`load` for a file's content. The ending of `name` says the format."""
        for ours in columns or ():
            if ours not in _COLUMNS:
                raise DatasetError(f"A case has no column '{ours}'. {did_you_mean(ours, _COLUMNS)}")
        theirs = {ours: column_name(name) for ours, name in (columns or {}).items()}
        rows = read_rows(content, Path(name), theirs.get("input", "input"), encoding)
        dataset = cls.__new__(cls)  # the constructor would read every case a second time
        dataset.name, dataset.cases = Path(name).stem, _read_cases(rows, theirs, name)
        return dataset

    @classmethod
    def from_runs(cls, runs: Iterable[RunRecord], name: str = "runs") -> Dataset:
        """The completed ones of `journal.runs(...)`, each expecting the answer that it gave."""
        done = (run for run in runs if run.status == "completed")
        return cls((Case(input_of(run), run.output, run.id) for run in done), name)

    @classmethod
    def from_store(cls, store: Store, version: str) -> Dataset:
        name = readable(store.find(version, "dataset"), "dataset")["name"]
        return cls(store.items(version, "case"), name)

    @cached_property
    def version(self) -> str:
        """A hash of the cases. Their order and the file's format do not count."""
        return digest("".join(sorted(digest(canonical(case.to_dict())) for case in self.cases)), 8)

    def publish(self, store: Store) -> str:
        """Keep this version for good, and return it. Doing so again changes nothing."""
        if store.get("dataset", self.version) is None:
            store.put_items(self.version, "case", ((case.key, case.to_dict()) for case in self.cases))
            about = {"id": self.version, "name": self.name, "cases": len(self)}
            store.put("dataset", self.version, {"format": "stretto-dataset", "version": VERSION, **about})
        return self.version

    def export(self, path: str | os.PathLike[str]) -> None:
        text = rows_as_text(Path(path), [case.to_dict() for case in self.cases])
        Path(path).write_text(text, encoding="utf-8", newline="")

    def to_text(self, format: str) -> str:
        """What `export` writes to a file that ends in `format`, such as `csv`."""
        return rows_as_text(Path(f"dataset.{format}"), [case.to_dict() for case in self.cases])

    @cached_property
    def splits(self) -> dict[str, tuple[Case, ...]]:
        """Cases without a `split` go 40/30/30 by a hash of their input, so adding rows moves none.

        If the cases name only `train` and one other split, that one is held out, and 40% of `train`
        validates. An input that is in two splits stays only in the later one.
        """
        named = {case.split for case in self.cases}
        two_way = named in ({TRAIN, VALIDATION}, {TRAIN, HELD_OUT})

        def place(case: Case) -> int:
            draw = int(digest("split" + _gist(case), 4), 16) / 2**32
            if two_way:
                return int(draw >= 0.6) if case.split == TRAIN else 2
            return SPLITS.index(case.split) if case.split else (draw >= 0.4) + (draw >= 0.7)

        placed = [(case, place(case)) for case in self.cases]
        latest: dict[str, int] = {}
        for case, index in placed:
            latest[_gist(case)] = max(index, latest.get(_gist(case), 0))
        kept = [(case, index) for case, index in placed if index == latest[_gist(case)]]
        return {name: tuple(case for case, at in kept if SPLITS[at] == name) for name in SPLITS}

    def split(self, name: str | None) -> tuple[Case, ...]:
        """The cases of one split, or all for `None`."""
        if name is None:
            return self.cases
        name = _split_named(name, self.name)
        # Whoever labelled rows "val" means those rows, whatever the optimizer makes of them.
        marked = tuple(case for case in self.cases if case.split == name)
        cases = marked if marked and all(case.split for case in self.cases) else self.splits[name]
        if not cases:
            raise DatasetError(f"The {name} split of '{self.name}' is empty. Add cases, or a 'split' column.")
        return cases

    def __len__(self) -> int:
        return len(self.cases)

    def __iter__(self) -> Iterator[Case]:
        return iter(self.cases)

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {len(self)} cases, version {self.version})"


DatasetLike = Dataset | str | os.PathLike[str] | Iterable[Any]


def as_dataset(given: DatasetLike) -> Dataset:
    if isinstance(given, Dataset):
        return given
    return Dataset.load(given) if isinstance(given, str | os.PathLike) else Dataset(given)


def input_of(run: RunRecord) -> str:
    given = run.input.get("input", run.input) if isinstance(run.input, dict) else run.input
    if isinstance(given, list) and given and isinstance(given[-1], dict) and "role" in given[-1]:
        return Message.from_dict(given[-1]).content
    return as_text(given)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else describe(value)


def _gist(case: Case) -> str:
    return " ".join(normalize("NFC", case.input).casefold().split())


def _split_named(name: str, where: str) -> str:
    spelling = "".join(filter(str.isalpha, name.lower()))
    if spelling not in _SPELLINGS:
        raise DatasetError(f"{where}: there is no split '{name:.40}'. {did_you_mean(name, SPLITS)}")
    return _SPELLINGS[spelling]


def _read_cases(rows: Iterable[Row], theirs: Mapping[str, str], name: str) -> tuple[Case, ...]:
    cases: dict[str, Case] = {}
    uses: Counter[str] = Counter()
    for where, row in rows:
        case = _read_case(row, theirs, where)
        if not case.key:
            key = digest(normalize("NFC", case.input), 6)
            uses[key] += 1
            case = replace(case, key=key if uses[key] == 1 else f"{key}-{uses[key]}")
        if cases.setdefault(case.key, case) is not case:
            raise DatasetError(f"{where}: the key '{case.key}' is used twice. Give each case its own.")
    if not cases:
        raise DatasetError(f"{name} has no cases.")
    for ours, column in theirs.items():
        if ours != "key" and all(getattr(case, ours) in (None, "") for case in cases.values()):
            raise DatasetError(f"{name} has no values in a column '{column}'.")
    return tuple(cases.values())


def _read_case(row: Any, theirs: Mapping[str, str], where: str) -> Case:
    if isinstance(row, Case):
        row = row.to_dict()
    elif isinstance(row, str):
        row = {"input": row}
    elif isinstance(row, tuple | list) and len(row) == 2:
        row = {"input": row[0], "expected": row[1]}
    elif not isinstance(row, Mapping):
        raise DatasetError(f"{where}: a case is a mapping with 'input' and 'expected'.")
    # Through JSON, so that a version shares nothing with data that its caller may change.
    try:
        values = {column_name(name): value for name, value in json.loads(describe(row)).items()}
    except RecursionError:
        raise DatasetError(f"{where}: this is nested too deeply.") from None
    key, input, expected, split = (values.pop(theirs.get(ours, ours), None) for ours in _COLUMNS)
    if input is None or not as_text(input).strip():
        raise DatasetError(
            f"{where}: there is no '{theirs.get('input', 'input')}'. Fill it in, remove the row, or say "
            "which column it is (--column input=NAME)."
        )
    metadata = {name: value for name, value in values.items() if name not in _COLUMNS}
    split = _split_named(str(split), where) if split else ""
    key = "" if key is None else ascii(key)[1:-1] if not str(key).isprintable() else str(key).strip()
    return Case(as_text(input), None if expected == "" else expected, key, split, metadata)
