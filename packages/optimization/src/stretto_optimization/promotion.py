"""Writing a winner into its blueprint: a separate act, with a name on it."""

from __future__ import annotations

import difflib
import io
import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import time
from typing import Any

from stretto_optimization.errors import PromotionError
from stretto_optimization.records import Record
from stretto_optimization.specs import Spec, copy_of, version_of
from stretto_optimization.store import Store
from stretto_protocols import ConfigError, describe


@dataclass
class Promotion(Record):
    """One step of a blueprint's lineage. Both texts are kept, so no version is ever lost."""

    KIND = "promotion"

    name: str
    from_version: str
    to_version: str
    #: The session or experiment that gave the evidence, and what it concluded.
    source: str
    evidence: str
    by: str
    note: str
    #: Whether it was promoted without having been shown to be better.
    forced: bool
    file: str
    before: str
    after: str
    time: float = field(default_factory=time)

    def diff(self) -> str:
        old, new = self.before.splitlines(), self.after.splitlines()
        return "\n".join(difflib.unified_diff(old, new, self.from_version, self.to_version, lineterm=""))


def read_spec(text: str) -> Spec:
    """A blueprint's YAML or JSON as plain data."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        data = json.loads(text) if re.match(r'\s*\{\s*"', text) else YAML(typ="safe").load(text)
    except (YAMLError, ValueError) as error:
        raise ConfigError(f"This cannot be read as YAML: {error}") from None
    if not isinstance(data, dict):
        raise ConfigError("The file must hold a mapping.")
    spec = copy_of(data)
    if isinstance((spec.get("metadata") or {}).get("version"), int | float):  # 1.10 is not 1.1
        spec["metadata"]["version"] = YAML(typ="base").load(text)["metadata"]["version"]
    return spec


def promote(
    store: Store,
    source: str,
    file: str | os.PathLike[str],
    *,
    by: str,
    note: str = "",
    force: bool = False,
    dry_run: bool = False,
) -> Promotion:
    """Write the winner of the session or experiment `source` into `file`, as its next version.

    The file must still be the blueprint that was measured, as `read_spec` reads it.
    `force` accepts a session's leader that the held-out cases did not confirm.
    """
    if not by.strip():
        raise PromotionError("A promotion needs the name of whoever makes it.")
    record = store.find(source, "session", "experiment")
    baseline, winner = record["baseline_spec"], record["winner_spec"]
    if record["status"] != "completed":
        raise PromotionError(f"'{source}' has not finished. Resume it first.")
    if baseline is None or winner is None or version_of(winner) == version_of(baseline):
        raise PromotionError(f"'{source}' has no winning blueprint to promote. {record['conclusion']}")
    forced = record.get("outcome", "improved") != "improved"
    if forced and not force:
        raise PromotionError(f"{record['conclusion']} To promote it all the same, use force (--force).")
    path = Path(file).resolve()
    try:
        content = path.read_bytes()
        encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
        before = content.decode(encoding)
    except (OSError, UnicodeError) as error:
        raise PromotionError(f"Cannot read {file}: {error}.") from None
    plain = before.lstrip("\ufeff").replace("\r\n", "\n")
    if version_of(read_spec(plain)) != version_of(baseline):
        raise PromotionError(
            f"{file} is no longer the blueprint that '{source}' measured: it was edited or promoted since. "
            "Measure it again as it is now."
        )
    metadata = baseline.get("metadata") or {}
    name, old = str(metadata.get("name", path.stem)), str(metadata.get("version", "0.1.0"))
    # A file that was rolled back must not reuse the number of a version that exists.
    new = _next_version(old)
    while store.item(f"blueprint:{name}", "promotion", new):
        new = _next_version(new)
    winner["metadata"] = {**(winner.get("metadata") or {}), "version": new}
    after = _rewrite(plain, baseline, winner, path.suffix.lower() == ".json")
    if read_spec(after) != winner:
        raise PromotionError(
            f"{file} cannot be rewritten faithfully. Apply the changes in the report by hand."
        )
    after = "\ufeff" * before.startswith("\ufeff") + (
        after.replace("\n", "\r\n") if "\r\n" in before else after
    )
    promotion = Promotion(
        name, old, new, source, record["conclusion"], by, note, forced, str(path), before, after
    )
    if not dry_run:
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            shutil.copy(path, draft)  # for its permissions
            draft.write_bytes(after.encode(encoding))
            # The record comes first: it holds the only other copy of the old text.
            store.put_item(f"blueprint:{name}", "promotion", new, promotion.to_dict())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return promotion


def lineage(store: Store, name: str) -> list[Promotion]:
    """The promotions of the blueprint with this `metadata.name`, oldest first."""
    return [Promotion.from_dict(data) for data in store.items(f"blueprint:{name}", "promotion")]


def _next_version(version: str) -> str:
    last = re.search(r"(\d+)(\D*)$", version)
    return f"{version[: last.start()]}{int(last[1]) + 1}{last[2]}" if last else f"{version}.1"


def _rewrite(text: str, old: Spec, new: Spec, is_json: bool) -> str:
    if is_json:
        document = json.loads(text)
        _merge(document, old, new, lambda value: value)
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.preserve_quotes, yaml.width, yaml.explicit_start = True, 2**30, text.startswith("---")
    nested = re.search(r"^\w.*:.*\n(?:\s*#.*\n|\s*\n)*( +)[^\s#-]", text, re.MULTILINE)
    listed = re.search(r"^( *)\w[^\n]*:[ ]*(?:#.*)?\n\1( *)- ", text, re.MULTILINE)
    offset = len(listed[2]) if listed else 2
    yaml.indent(mapping=len(nested[1]) if nested else 2, sequence=offset + 2, offset=offset)
    document = yaml.load(text)
    _merge(document, old, new, _styled)
    yaml.dump(document, stream := io.StringIO())
    return stream.getvalue()


def _merge(node: Any, old: Spec, new: Spec, style: Callable[[Any], Any]) -> None:
    """Touch only what differs, so that comments, quotes and layout stay."""
    keys = {str(key): key for key in node}
    for name in old.keys() - new.keys():
        node.pop(keys.get(name), None)
    for position, (name, value) in enumerate(new.items()):
        key, before = keys.get(name, name), old.get(name)
        if name in old and describe(before) == describe(value):
            continue
        if key not in node and hasattr(node, "insert") and position < len(node):
            node.insert(position, key, style(value))
        elif _can_merge(node.get(key), before, value):
            node[key] = child = _own(node, key)
            _merge(child, before or {}, value, style)
        elif isinstance(node.get(key), list) and isinstance(value, list) and isinstance(before, list):
            node[key] = items = _own(node, key)
            matcher = difflib.SequenceMatcher(None, [*map(describe, before)], [*map(describe, value)])
            for tag, start, end, first, last in reversed(matcher.get_opcodes()):
                for index in range(end - 1, start - 1, -1) if tag != "equal" else ():
                    del items[index]
                for item in reversed(value[first:last]) if tag != "equal" else ():
                    items.insert(start, style(item))
        else:
            node[key] = style(value)
            _keep_comment_outside(node, key)


def _can_merge(child: Any, before: Any, value: Any) -> bool:
    if not (isinstance(child, dict) and isinstance(before, dict) and isinstance(value, dict)):
        return False
    return [key for key in before if key in value] == [key for key in value if key in before]


def _own(node: Any, key: Any) -> Any:
    """The child, or a copy if an anchor or a merge key lets others share it."""
    child = node[key]
    if not hasattr(child, "anchor"):
        return child
    is_shared = child.anchor.value or key not in dict(node.non_merged_items())
    return _styled(json.loads(describe(child))) if is_shared else child


def _keep_comment_outside(node: Any, key: Any) -> None:
    """A comment at the end of a line would become part of a block of text, so it moves up to the `|`."""
    comments = getattr(node, "ca", None) and node.ca.items.get(key)
    if comments and comments[2] and isinstance(node[key], str) and "\n" in node[key]:
        same_line, _, below = comments[2].value.partition("\n")
        if same_line.strip():
            node[key].comment = f"  {same_line.strip()}"
        comments[2].value = below
        comments[2].column = 0
        if not below:
            comments[2] = None


def _styled(value: Any) -> Any:
    from ruamel.yaml.comments import CommentedMap, CommentedSeq
    from ruamel.yaml.scalarstring import LiteralScalarString

    if isinstance(value, dict):
        return CommentedMap({key: _styled(item) for key, item in value.items()})
    if isinstance(value, list):
        return CommentedSeq(map(_styled, value))
    is_block = isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable()
    return LiteralScalarString(value) if is_block else value
