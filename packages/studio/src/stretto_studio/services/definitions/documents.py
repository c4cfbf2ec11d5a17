"""A blueprint as named entries that refer to each other. None of this needs it to be valid."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stretto_protocols import digest

Data = dict[str, Any]
#: A section and a name in it. What the whole project shares has no section.
Key = tuple[str, str]
Entries = dict[Key, Any]

NAMED = ("providers", "tools", "guardrails", "agents", "workflows", "contracts")
_ORDER = ("api_version", "metadata", "package", *NAMED, "observability", "context")
SHARED = tuple(("", name) for name in _ORDER if name not in NAMED)
#: In teams, layers and a blackboard's writers, these keys hold no member.
_NOT_MEMBERS = ("name", "reads", "writes")


def mapping(value: Any) -> Data:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def same(one: Any, other: Any) -> bool:
    """Order counts, as that of a pipeline's stages does, and `true` is not 1."""
    return json.dumps(one) == json.dumps(other)


def entries_of(data: Mapping[str, Any]) -> Entries:
    shared = {key: data[key[1]] for key in SHARED if key[1] in data}
    return shared | {
        (section, name): entry for section in NAMED for name, entry in mapping(data.get(section)).items()
    }


def names_in(entries: Iterable[Key], section: str) -> list[str]:
    return [name for own, name in entries if own == section]


def assemble(entries: Entries, like: Mapping[str, Any] | None = None) -> Data:
    """The blueprint of these entries, in the order of `like`, whose mistakes it keeps for the validator."""
    like = like or {}
    given: Data = {} if like else {"agents": {}, "workflows": {}}
    for (section, name), entry in entries.items():
        (given.setdefault(section, {}) if section else given)[name] = entry
    data: Data = {}
    for key, old in like.items():
        if key not in _ORDER or (key in NAMED and (not isinstance(old, dict | None) or not old)):
            data[key] = (given.get(key) if not old else None) or old
        elif key in NAMED and (key in given or key in ("agents", "workflows")):
            new = given.get(key, {})
            data[key] = {name: new[name] for name in {**old, **new} if name in new}
        elif key in given:
            data[key] = given[key]
    order = list(data)
    for position, key in enumerate(_ORDER):
        if key in given and key not in data:
            later = [order.index(each) for each in _ORDER[position:] if each in order]
            order.insert(min(later, default=len(order)), key)
    return {key: data[key] if key in data else given[key] for key in order}


def _places(roles: Any, is_record: bool = False) -> Iterator[tuple[Any, Any]]:
    for key, value in list(roles.items() if isinstance(roles, dict) else enumerate(listed(roles))):
        if isinstance(value, dict | list) and not (is_record and key in _NOT_MEMBERS):
            yield from _places(value, isinstance(roles, list))
        elif not (is_record and key in _NOT_MEMBERS):
            yield roles, key


def nodes_of(workflow: Any) -> Data:
    return mapping(mapping(mapping(workflow).get("graph")).get("nodes"))


def _text(name: Any) -> str:
    return name if isinstance(name, str) else json.dumps(name)


def members_of(workflow: Any) -> list[str]:
    """The agents and workflows that it names, each as often as it does."""
    members = [holder[at] for holder, at in _places(mapping(workflow).get("agents"))]
    nodes = {label: mapping(node) for label, node in nodes_of(workflow).items()}
    members += [node.get("run") or label for label, node in nodes.items() if not node.get("tool")]
    return [_text(name) for name in members if name not in (None, "")]


def mentions(entries: Entries, key: Key) -> list[Key]:
    """What an entry names, defined or not."""
    section, entry = key[0], mapping(entries.get(key))
    found: list[tuple[str, Any]] = []
    if section == "providers":
        routed = listed(mapping(entry.get("routing")).get("models"))
        found = [("providers", name) for name in (entry.get("fallback_ref"), *routed)]
    elif section == "agents":
        found = [("providers", entry.get("provider"))]
        found += [(part, name) for part in ("tools", "guardrails") for name in listed(entry.get(part))]
    elif section == "workflows":
        found = [("tools", tool) for node in nodes_of(entry).values() if (tool := mapping(node).get("tool"))]
        found += [
            ("agents" if ("agents", name) in entries else "workflows", name) for name in members_of(entry)
        ]
        found += [("guardrails", name) for name in listed(entry.get("guardrails"))]
        found += [
            ("providers", mapping(entry.get("recovery")).get("fallback_provider")),
            ("contracts", key[1]),
        ]
    return list(dict.fromkeys((part, _text(name)) for part, name in found if name not in (None, "")))


def reach(entries: Entries, roots: Iterable[Key]) -> set[Key]:
    """These entries, and all that they use."""
    queue = [key for key in roots if key in entries]
    found = set(queue)
    for key in queue:
        queue += (new := [each for each in mentions(entries, key) if each in entries and each not in found])
        found.update(new)
    return found


def part(entries: Entries, *roots: Key) -> Entries:
    """All that a blueprint needs to hold these."""
    wanted = reach(entries, (*roots, *SHARED))
    return {key: entry for key, entry in entries.items() if key in wanted}


def content_hash(entries: Entries) -> str:
    """The order of the entries means nothing; order inside one does."""
    return digest(json.dumps(sorted(entries.items(), key=lambda item: item[0])), 16)


def renamed(entries: Entries, old: Key, name: str) -> Entries:
    """With an agent or a workflow under another name, wherever it is used."""
    moved = {old: (old[0], name)}
    if old[0] == "workflows":
        moved["contracts", old[1]] = ("contracts", name)
    result = {}
    for key, entry in entries.items():
        if key[0] == "workflows" and old in mentions(entries, key):
            entry = json.loads(json.dumps(entry))
            for holder, at in _places(entry.get("agents")):
                if _text(holder[at]) == old[1]:
                    holder[at] = name
            for label, node in (nodes := nodes_of(entry)).items():
                if not mapping(node).get("tool") and _text(mapping(node).get("run") or label) == old[1]:
                    nodes[label] = {**mapping(node), "run": name}
        result[moved.get(key, key)] = entry
    return result


_ABSENT: Any = object()


def carry_over(base: Any, changed: Any, target: Any, *, wins: bool) -> Any:
    """`target` with the changes from `base` to `changed`. `wins` says whether they replace its own."""
    if not all(isinstance(each, dict) for each in (base, changed, target)):
        if _equal(base, changed):
            return target
        return changed if wins or _equal(base, target) else target
    reordered = [key for key in base if key in changed] != [key for key in changed if key in base]
    follows = reordered or list(base) == list(target)
    merged = {
        key: carry_over(*(each.get(key, _ABSENT) for each in (base, changed, target)), wins=wins)
        for key in ({**changed, **target} if follows else {**target, **changed})
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _equal(one: Any, other: Any) -> bool:
    return one is other if one is _ABSENT or other is _ABSENT else same(one, other)
