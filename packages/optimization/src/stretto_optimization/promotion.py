"""Writing a winner into its blueprint: a separate act, with a name on it."""

from __future__ import annotations

import difflib
import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import time
from typing import Any

from stretto_optimization.errors import PromotionError
from stretto_optimization.records import Record
from stretto_optimization.specs import Spec, copy_of, version_of
from stretto_optimization.store import Store
from stretto_protocols import ConfigError, encoding_of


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
    baseline, (winner, forced) = record["baseline_spec"], promotable(record, force)
    path = Path(file).resolve()
    try:
        content = path.read_bytes()
        encoding = encoding_of(content)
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
    if path.suffix.lower() == ".json":
        after = json.dumps(winner, indent=2, ensure_ascii=False) + "\n"
    else:
        from stretto_optimization.yaml_edits import rewrite

        after = rewrite(plain, baseline, winner)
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


def promotable(record: Mapping[str, Any], force: bool = False) -> tuple[Spec, bool]:
    """The winner of a stored session or experiment, and whether it took `force`; or a `PromotionError`."""
    source, baseline, winner = record["id"], record["baseline_spec"], record["winner_spec"]
    if record["status"] != "completed":
        raise PromotionError(f"'{source}' has not finished. Resume it first.")
    if baseline is None or winner is None or version_of(winner) == version_of(baseline):
        raise PromotionError(f"'{source}' has no winning blueprint to promote. {record['conclusion']}")
    forced = record.get("outcome", "improved") != "improved"
    if forced and not force:
        raise PromotionError(f"{record['conclusion']} To promote it all the same, use force (--force).")
    return winner, forced


def lineage(store: Store, name: str) -> list[Promotion]:
    """The promotions of the blueprint with this `metadata.name`, oldest first."""
    return [Promotion.from_dict(data) for data in store.items(f"blueprint:{name}", "promotion")]


def _next_version(version: str) -> str:
    last = re.search(r"(\d+)(\D*)$", version)
    return f"{version[: last.start()]}{int(last[1]) + 1}{last[2]}" if last else f"{version}.1"
