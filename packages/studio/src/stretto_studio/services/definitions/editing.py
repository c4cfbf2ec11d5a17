"""Changes to a project's drafts that lose nobody's work."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from stretto_blueprint import BlueprintError
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.documents import (
    Entries,
    Key,
    entries_of,
    mentions,
    reach,
    renamed,
    same,
)
from stretto_studio.services.definitions.versions import VERSIONS, owner_column, require_unpinned
from stretto_studio.services.definitions.workspace import TABLES, Workspace
from stretto_studio.services.errors import ConflictError


class StaleDraftError(ConflictError):
    code = "stale_draft"

    def __init__(self) -> None:
        super().__init__("The draft has changed since you read it. Read it again, and redo your edit.")


def save(
    space: Workspace, caller: Caller, workflow: sa.Row[Any], text: str, *, overwrite: bool = False
) -> None:
    """Make `text` the workflow's draft. With `overwrite`, it may replace entries that were not in it."""
    from stretto_blueprint.source import Source

    given, shown, own = entries_of(texts.read(text)), space.view(workflow), ("workflows", workflow.name)
    source = Source(texts.NAME, root=texts.tree(text))
    if own not in given:
        message = f"This must define the workflow '{workflow.name}'. To change its name, rename the workflow."
        raise BlueprintError([source.issue(("workflows",), message)])
    elsewhere = _held_by_others(space, workflow, shown.keys() | given.keys())
    taken = [
        source.issue(
            key,
            f"The project has another '{key[1]}'. Use another name, or leave this out to use that one.",
            at_key=True,
        )
        for key in given
        if key not in shown
        and not same(given[key], space.entries.get(key, given[key]))
        and (key in elsewhere or key[0] != "agents" or has_changed(space, key))
    ]
    if taken and not overwrite:
        raise BlueprintError(taken)
    left_out = shown.keys() - given.keys()
    # A contract is its workflow's, and the sections without names are in every draft.
    dropped = {
        key for key in left_out if not key[0] or (key[0] == "contracts" and ("workflows", key[1]) in given)
    }
    spare = {key for key in left_out - elsewhere if not _has_versions(space, key)}
    entries = space.entries | given
    dropped |= spare - reach(entries, left_out - spare)
    if not overwrite:  # what is restored may be anyone's work
        space.grant(caller, given)
    space.store({key: entry for key, entry in entries.items() if key not in dropped})
    space.update("workflows", workflow.id, text=text, entries=list(given))


def _held_by_others(space: Workspace, workflow: sa.Row[Any], own: set[Key]) -> set[Key]:
    """What the rest of the project uses or shows."""
    roots = [key for key in space.entries if key not in own]
    for other in space.rows("workflows"):
        if other.id != workflow.id and (other.text or ("workflows", other.name) not in own or other.version):
            roots += [("workflows", other.name), *map(tuple, other.entries)]
    # Another draft may contain this workflow, which must not keep what this one has just given up.
    mine = ("workflows", workflow.name)
    return reach({key: each for key, each in space.entries.items() if key != mine}, roots)


def _has_versions(space: Workspace, key: Key) -> bool:
    if key[0] not in TABLES:
        return False
    query = sa.select(VERSIONS[key[0]].c.id).where(owner_column(key[0]) == space.row(*key).id)
    return space.connection.execute(query.limit(1)).first() is not None


def has_changed(space: Workspace, key: Key) -> bool:
    """Whether the draft of an agent or a workflow holds work that is in no current version."""
    return bool(space.row(*key).published != space.state(key))


def require_free(space: Workspace, name: str) -> None:
    """A workflow names its members without saying which kind they are, so the two share their names."""
    for section in TABLES:
        if (section, name) in space.entries:
            raise ConflictError(
                f"The project already has {'an agent' if section == 'agents' else 'a workflow'} '{name}'."
            )


def free_name(entries: Entries, wanted: str) -> str:
    names = (wanted if number == 1 else f"{wanted}_{number}" for number in range(1, len(entries) + 2))
    return next(name for name in names if all((section, name) not in entries for section in TABLES))


def rename(space: Workspace, section: str, row: sa.Row[Any], name: str) -> None:
    """In every draft. Versions keep the old name."""
    if name == row.name:
        return
    require_free(space, name)
    old = (section, row.name)
    for each in space.rows("workflows"):
        if old in space.view(each):
            keys = renamed(dict.fromkeys(map(tuple, each.entries)), old, name)
            text = texts.with_key_renamed(each.text, old, name)
            space.update("workflows", each.id, text=text, entries=list(keys))
    was_published = section == "agents" and not has_changed(space, old)
    space.update(section, row.id, name=name)
    space.text = texts.with_key_renamed(space.text, old, name)
    space.store(renamed(space.entries, old, name))
    if was_published:
        space.update(section, row.id, published=space.state((section, name)))


def delete(space: Workspace, section: str, row: sa.Row[Any]) -> None:
    key = (section, row.name)
    users = [each[1] for each in space.entries if each != key and key in mentions(space.entries, each)]
    if users:
        named = ", ".join(f"'{name}'" for name in users[:10])
        raise ConflictError(
            f"The {section[:-1]} '{row.name}' cannot be deleted: it is used by the workflow {named}."
        )
    require_unpinned(space.connection, section, row)
    gone = {key, ("contracts", row.name)} if section == "workflows" else {key}
    space.store({each: entry for each, entry in space.entries.items() if each not in gone})
