"""Rows from CSV, JSON Lines, JSON and YAML files, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from stretto_optimization.errors import DatasetError
from stretto_protocols import describe, encoding_of

#: Where a row stands, for errors, and its values.
Row = tuple[str, Any]

_TABLES, _LINES, _YAML = (".csv", ".tsv", ".txt"), (".jsonl", ".ndjson", ".json"), (".yaml", ".yml")
_HEADER_WITHIN = 30
#: Text that a spreadsheet would run, unless an apostrophe stands before it. A signed number is not.
_FORMULA = re.compile(r"'*\s*(?![+-]\d+(?:\.\d+)?\Z)[=+@-]")


def column_name(name: object) -> str:
    return str(name).strip().lower()


def read_file(path: Path, max_bytes: int) -> bytes:
    _format_of(path)
    try:
        with path.open("rb") as file:
            content = file.read(min(max_bytes, path.stat().st_size) + 1)
    except OSError as error:
        raise DatasetError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > max_bytes:
        raise DatasetError(f"{path} is larger than max_bytes={max_bytes}.")
    return content


def read_rows(content: bytes, path: Path, input_column: str, encoding: str | None) -> Iterator[Row]:
    """`path` only gives the format, and a name for errors."""
    suffix, text = _format_of(path), _decoded(content, path, encoding)
    if suffix in _TABLES:
        return _table_rows(text, path, input_column)
    return _json_rows(text, path) if suffix in _LINES else _yaml_rows(text, path)


def columns_in(content: bytes, path: Path, input_column: str, encoding: str | None) -> list[str]:
    """A file's own names for its columns, to choose among even if none is `input_column`."""
    if _format_of(path) not in _TABLES:
        rows = islice(read_rows(content, path, input_column, encoding), 100)
        return [*{column_name(name): None for _, row in rows if isinstance(row, dict) for name in row}]
    headers = [names for _, _, names in _possible_headers(_decoded(content, path, encoding))]
    best = max(headers, key=lambda names: (input_column in names, sum(map(bool, names))), default=[])
    return [name for name in best if name]


def _decoded(content: bytes, path: Path, encoding: str | None) -> str:
    try:
        return content.decode(encoding or encoding_of(content)).lstrip("\ufeff")
    except (ValueError, LookupError):
        raise DatasetError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, such as "
            "cp1252 (--encoding)."
        ) from None


def _format_of(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in (*_TABLES, *_LINES, *_YAML):
        raise DatasetError(f"{path} must end in .csv, .tsv, .jsonl, .json or .yaml. Save a workbook as CSV.")
    return suffix


def _table_rows(text: str, path: Path, input_column: str) -> Iterator[Row]:
    delimiter, skipped = _find_header(text, path, input_column)
    lines = islice(io.StringIO(text, newline=""), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        header = [column_name(_as_written(cell)) for cell in next(reader)]
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise DatasetError(f"{path}, line {line}: two columns are named '{twice[0]}'.")
        line = skipped + reader.line_num + 1
        for cells in reader:
            where, line = f"{path}, line {line}", skipped + reader.line_num + 1
            cells = [cell.replace("\r\n", "\n").replace("\r", "\n").strip() for cell in cells]
            cells = [_as_written(cell) for cell in cells]
            if not any(cells) or [column_name(cell) for cell in cells] == header:
                continue
            if any(cells[len(header) :]):
                raise DatasetError(
                    f"{where}: there are more cells than columns. Put text that holds {delimiter!r} in "
                    "double quotes."
                )
            yield where, {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
    except csv.Error as error:
        raise DatasetError(
            f'{path}, line {line}: {error}. Close each quote, and write a quote inside one as "".'
        ) from None


def _possible_headers(text: str) -> Iterator[tuple[int, str, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    for number, line in enumerate(islice(io.StringIO(text, newline=""), _HEADER_WITHIN)):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            yield number, delimiter, [column_name(cell) for cell in cells]


def _find_header(text: str, path: Path, input_column: str) -> tuple[str, int]:
    """The delimiter, and how many lines (a title, notes, `sep=;`) stand above the header."""
    for number, delimiter, names in _possible_headers(text):
        if input_column in names:
            # With one column, a comma in a row is part of its text.
            return delimiter if len(names) > 1 else "\0", number
    raise DatasetError(
        f"{path} has no header with the column '{input_column}'. Name the columns input and expected, or "
        "say which they are (--column input=NAME)."
    )


def _json_rows(text: str, path: Path) -> Iterator[Row]:
    """One value after another, however they are spread over lines."""
    decoder, end, line = json.JSONDecoder(), 0, 1
    while True:
        start = end
        while start < len(text) and text[start] in " \t\r\n,\ufeff":
            start += 1
        if start == len(text):
            return
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DatasetError(f"{path}, line {error.lineno}: this is not JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise DatasetError(
                f"{path}, line {line}: this is nested too deeply, or a number is too long."
            ) from None
        if (cases := _listed(value)) is None:
            yield f"{path}, line {line}", value
        else:
            yield from ((f"{path}, case {number}", case) for number, case in enumerate(cases, 1))
        line += text.count("\n", start, end)


def _listed(value: Any) -> list[Any] | None:
    cases = value.get("cases") if isinstance(value, dict) and "input" not in value else value
    return cases if isinstance(cases, list) else None


def _yaml_rows(text: str, path: Path) -> Iterator[Row]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        if len(text) < _expanded_size(YAML(typ="base").parse(text)) / 100:
            raise DatasetError(f"{path}: its aliases expand it more than 100 times. Write the cases out.")
        typed, written = (YAML(typ=kind).load(text) for kind in ("safe", "base"))
    except (YAMLError, RecursionError, ValueError) as error:
        raise DatasetError(f"{path} cannot be read as YAML: {error}") from None
    cases, spelled = _listed(typed), _listed(written)
    if cases is None or spelled is None:
        raise DatasetError(f"{path} must be a list of cases, each with 'input' and 'expected'.")
    for number, (case, as_written) in enumerate(zip(cases, spelled, strict=True), 1):
        if isinstance(case, dict):
            # 007, 1.10 and 2024-01-02 are answers as they were typed, not numbers and dates.
            for key, value in case.items():
                if value is not None and not isinstance(value, dict | list):
                    case[key] = as_written.get(key, value)
        yield f"{path}, case {number}", case


def _expanded_size(events: Iterable[Any]) -> int:
    """The number of nodes once aliases are written out."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str, int]] = []
    size = 0
    for event in events:
        kind = type(event).__name__
        size += sizes.get(event.anchor, 1) if kind == "AliasEvent" else kind == "ScalarEvent"
        if kind in ("MappingStartEvent", "SequenceStartEvent"):
            opened.append((event.anchor, size))
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            anchor, before = opened.pop()
            sizes[anchor] = size - before + 1
    return size


def _as_written(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def rows_as_text(path: Path, rows: Sequence[Mapping[str, Any]]) -> str:
    """In the format that `path` ends in."""
    suffix, file = _format_of(path), io.StringIO(newline="")
    if suffix in _TABLES:
        if any(not isinstance(row.get("expected", ""), str | int | float) for row in rows):
            raise DatasetError("A table cannot hold expected values that are lists or mappings. Use .jsonl.")
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.DictWriter(file, columns, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerow({name: _inert(name) for name in columns})
        writer.writerows({name: _inert(cell) for name, cell in row.items()} for row in rows)
    elif suffix in _YAML:
        from ruamel.yaml import YAML

        YAML().dump(json.loads(describe(rows)), file)
    elif suffix == ".json":
        file.write(describe(rows) + "\n")
    else:
        file.writelines(describe(row) + "\n" for row in rows)
    return file.getvalue()
