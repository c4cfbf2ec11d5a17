"""Changes a YAML text only where its data differs, so that comments, quotes and layout stay.

ruamel.yaml hangs all the comment lines that follow a value on that value, though they are about what
comes next. So each edit lifts them off first, and hangs them on whatever then stands last.
"""

from __future__ import annotations

import io
import re
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.scalarstring import FoldedScalarString, LiteralScalarString
from ruamel.yaml.tokens import CommentToken

from stretto_optimization.specs import Spec
from stretto_protocols import describe

_BLOCKS = (LiteralScalarString, FoldedScalarString)


def rewrite(text: str, old: Spec, new: Spec) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width, yaml.explicit_start = True, 2**30, text.startswith("---")
    nested = re.search(r"^\w.*:.*\n(?: *(?:#.*)?\n)*( +)[^\s#-]", text, re.MULTILINE)
    listed = re.search(r"^( *)\w[^\n]*: *(?:#.*)?\n\1( *)- ", text, re.MULTILINE)
    offset = len(listed[2]) if listed else 2
    yaml.indent(mapping=len(nested[1]) if nested else 2, sequence=offset + 2, offset=offset)
    yaml.dump(yaml.load(text), unchanged := io.StringIO())
    document = yaml.load(text)
    _merge_mapping(document, old, new)
    yaml.dump(document, changed := io.StringIO())
    restored = _restore_layout(text, unchanged.getvalue(), changed.getvalue())
    with suppress(YAMLError):  # old lines may not fit the indentation of new ones
        if YAML(typ="safe").load(restored) == YAML(typ="safe").load(changed.getvalue()):
            return restored
    return changed.getvalue()


def _restore_layout(*texts: str) -> str:
    """Put back as they were written the lines that dumping alone would respell, such as `{ a: 1 }`."""
    written, dumped, changed = (text.removesuffix("\n").split("\n") for text in texts)
    kept = SequenceMatcher(None, dumped, changed, autojunk=False).get_matching_blocks()
    spans: list[tuple[int, int, list[str]]] = []
    for tag, start, end, first, last in SequenceMatcher(None, dumped, written, autojunk=False).get_opcodes():
        if tag != "equal" and end - start == last - first:
            spans += [(at, at + 1, [line]) for at, line in enumerate(written[first:last], start)]
        elif tag != "equal":
            spans.append((start, end, written[first:last]))
    for start, end, lines in reversed(spans):
        for before, after, size in kept:
            if size and before <= start and end <= before + size:
                changed[start - before + after : end - before + after] = lines
                break
    return "\n".join(changed) + "\n"


def _merge_mapping(node: Any, old: Spec, new: Spec) -> None:
    keys = {str(key): key for key in node}
    key = None
    for name, value in new.items():
        previous, key, before = key, keys.get(name, name), old.get(name)
        if name not in keys:
            # After the key before it, since the keys that go are still there.
            position = 0 if previous is None else list(node).index(previous) + 1
            below = _lift(node, position - 1) if position >= len(node) else ""
            node.insert(min(position, len(node)), key, _styled(value))
            _hang(node, min(position, len(node) - 1), below)
        elif describe(before) != describe(value):
            index = list(node).index(key)
            below = _lift(node, index)
            _replace(node, key, before, value)
            _hang(node, index, below)
    for name in old.keys() - new.keys():
        _remove(node, list(node).index(keys[name]))


def _replace(node: Any, key: Any, before: Any, value: Any) -> None:
    child = node[key]
    # What an anchor or a merge key shares with others is written out, so that they do not change too.
    is_own = isinstance(child, dict | list) and key in dict(node.non_merged_items()) and not _is_shared(child)
    if is_own and isinstance(before, list) and isinstance(value, list):
        _merge_list(child, before, value)
    elif is_own and isinstance(before, dict) and isinstance(value, dict) and _same_order(before, value):
        _merge_mapping(child, before, value)
    else:
        slot = node.ca.items.pop(key, None) or [None] * 4
        remark = (
            getattr(child, "comment", None) if isinstance(child, _BLOCKS) else slot[2] and slot[2].value
        ) or ""
        node[key] = styled = _styled(value)
        if remark.strip() and isinstance(styled, _BLOCKS):
            # It goes beside the `|`: after the text, it would be part of it.
            node.ca.items[key] = [None, None, None, [f"  {remark.strip()}"]]
        elif remark.strip():
            node.yaml_add_eol_comment(remark.strip(), key, 0)


def _is_shared(node: Any) -> bool:
    return bool(node.anchor.value)


def _same_order(before: Spec, value: Spec) -> bool:
    return [key for key in before if key in value] == [key for key in value if key in before]


def _merge_list(node: Any, old: list[Any], new: list[Any]) -> None:
    changes = SequenceMatcher(None, [*map(describe, old)], [*map(describe, new)]).get_opcodes()
    for tag, start, end, first, last in reversed(changes):
        if tag != "equal":
            for item in reversed(new[first:last]):
                node.insert(end, _styled(item))
            for index in range(end - 1, start - 1, -1):
                _remove(node, index)


def _remove(node: Any, index: int) -> None:
    below = _lift(node, index)
    del node[list(node)[index] if isinstance(node, dict) else index]
    _hang(node, max(0, index - 1), _lift(node, max(0, index - 1)) + below)


def _last_value(node: Any, index: int) -> tuple[Any, Any, int]:
    """The holder and key of the value on an entry's last line, and the slot of its comment."""
    key = list(node)[index] if isinstance(node, dict) else index
    child = node[key]
    if (
        isinstance(child, CommentedMap | CommentedSeq)
        and child
        and not child.fa.flow_style()
        and not _is_shared(child)
    ):
        return _last_value(child, len(child) - 1)
    return node, key, 2 if isinstance(node, dict) else 0


def _lift(node: Any, index: int) -> str:
    """Take off the lines of comment below an entry."""
    if not 0 <= index < len(node):
        return ""
    holder, key, slot = _last_value(node, index)
    comments = holder.ca.items.get(key)
    if not (comments and (token := comments[slot])):
        return ""
    if isinstance(holder[key], _BLOCKS):
        comments[slot] = None
        return str(" " * token.column + token.value)
    same_line, _, below = token.value.partition("\n")
    comments[slot] = CommentToken(same_line + "\n", token.start_mark) if same_line else None
    return str(below)


def _hang(node: Any, index: int, below: str) -> None:
    if not below or not node:
        return
    holder, key, slot = _last_value(node, index)
    comments = holder.ca.items.setdefault(key, [None] * 4)
    if comments[slot]:
        comments[slot].value = comments[slot].value.removesuffix("\n") + "\n" + below
    else:
        comments[slot] = CommentToken(
            below if isinstance(holder[key], _BLOCKS) else "\n" + below, CommentMark(0)
        )


def _styled(value: Any) -> Any:
    if isinstance(value, dict):
        return CommentedMap({key: _styled(item) for key, item in value.items()})
    if isinstance(value, list):
        return CommentedSeq(map(_styled, value))
    is_block = isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable()
    return LiteralScalarString(value) if is_block else value
