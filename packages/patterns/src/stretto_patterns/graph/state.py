"""A graph's state: a dict inside a run, and the user's TypedDict or model outside."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, get_type_hints

from typing_extensions import is_typeddict

from stretto_patterns.graph.commands import Command, Overwrite, Writes
from stretto_patterns.graph.copies import IMMUTABLE, lend, own
from stretto_patterns.graph.fields import Field, as_message
from stretto_protocols import Codec, ConfigError, Message, canonical, did_you_mean

Values = dict[str, Any]
#: What a node's step records: its update, inside a `Command` if it hands off.
Delta = Values | Command[Any]


class StateSchema:
    def __init__(self, kind: Any) -> None:
        self.kind = kind
        self.is_model = isinstance(kind, type) and hasattr(kind, "model_fields")
        if self.is_model:
            fields = [Field(key, info.annotation, info.metadata) for key, info in kind.model_fields.items()]
        elif is_typeddict(kind):
            try:
                fields = [Field(*hint) for hint in get_type_hints(kind, include_extras=True).items()]
            except NameError as error:
                raise ConfigError(
                    f"The types of {kind.__name__} cannot be read: {error}. Define that name at the top "
                    "level of its module."
                ) from None
        else:
            raise ConfigError(f"A graph's state is a TypedDict or a pydantic model class, not {kind!r:.80}.")
        self.fields = {field.key: field for field in fields}
        self._reduced = {field.key: field for field in fields if field.reducer}
        self.appended = {field.key for field in fields if field.appends}
        self._conversations = {field.key for field in fields if field.item is Message}
        #: Keys whose values are taken as they come.
        self._unchecked: set[str] = set() if self.is_model else self.fields.keys() - self._conversations
        self.codec = Codec(self._encode_delta, self._decode_delta)

    def field(self, key: str, user: str) -> Field:
        if key not in self.fields:
            raise ConfigError(
                f"{user} has the key {key!r}, which {self.kind.__name__} lacks. "
                f"{did_you_mean(str(key), [*self.fields])}"
            )
        return self.fields[key]

    def hold_messages(self, key: str) -> None:
        """Take a conversation declared as a bare `list` for a `list[Message]`, since an agent writes it."""
        field = self.fields[key]
        if field.is_conversation and field.item is Any:
            self.fields[key] = field = Field(key, list[Message], [field.reducer] if field.reducer else [])
            self._conversations.add(key)
            self._unchecked.discard(key)

    def admit(self, given: Any) -> Values:
        """The values of an input, checked and copied. A model's defaults are among them."""
        if self.is_model and isinstance(given, self.kind):
            return {key: own(getattr(given, key)) for key in self.fields}
        if not isinstance(given, Mapping):
            raise ConfigError(
                f"invoke() takes the state, as a {self.kind.__name__} or a dict, not {given!r:.80}. "
                "For text, use run()."
            )
        values = {key: self._coerce(self.field(key, "The input"), own(given[key])) for key in given}
        if self.is_model:
            model = self._validated(values, "The input")
            return {key: getattr(model, key) for key in self.fields}
        return values

    def given_keys(self, values: Values) -> set[str]:
        """The keys that an input sets. For a model, those that differ from their defaults."""
        if not self.is_model:
            return set(values)
        return {
            key
            for key, info in self.kind.model_fields.items()
            if info.is_required()
            or values[key] != info.get_default(call_default_factory=True, validated_data=values)
        }

    def fill(self, values: Values) -> Values:
        """Start each missing key that has a reducer from its type's empty value."""
        for key, field in self._reduced.items():
            if key not in values and field.empty:
                values[key] = field.empty()
        return values

    def lender(self, values: Values) -> Callable[[Values], Any]:
        """A function that gives a node the state as a copy of its own."""
        if not self.is_model:
            return lend
        view = self.viewer(values)
        return lambda now: view(
            {key: item if type(item) in IMMUTABLE else lend(item) for key, item in now.items()}
        )

    def viewer(self, values: Values) -> Callable[[Values], Any]:
        """A function that shows the values as the user's kind of state, without copying them."""
        if not self.is_model:
            return lambda now: now
        kind, put = self.kind, object.__setattr__
        blank = kind.model_construct(**values)
        private, extra = blank.__pydantic_private__, blank.__pydantic_extra__

        def view(now: Values) -> Any:
            # What model_construct does, in a fraction of its time.
            model = object.__new__(kind)
            put(model, "__dict__", now.copy())
            put(model, "__pydantic_fields_set__", set(now))
            put(model, "__pydantic_extra__", own(extra))
            put(model, "__pydantic_private__", own(private))
            return model

        return view

    def finish(self, values: Values) -> Any:
        """The final state. A model's own validators run here, and on the input."""
        return self._validated(values, "The final state") if self.is_model else values

    def _validated(self, values: Values, what: str) -> Any:
        try:
            return self.kind.model_validate(values, by_alias=False, by_name=True)
        except ValueError as error:
            raise ConfigError(f"{what} is no valid {self.kind.__name__}: {_explain(error)}") from error

    def check(self, node: str, update: Any) -> Values:
        """A node's update, checked and copied."""
        if type(update) is dict and self._unchecked.issuperset(update):
            checked = update.copy()
            for key, value in update.items():
                if type(value) not in IMMUTABLE:
                    checked[key] = own(value)
            return checked
        if not isinstance(update, Mapping):
            raise ConfigError(
                f"The node '{node}' returned {update!r:.80}. Return a dict of the state keys to change, "
                "a Command, or None."
            )
        return {
            key: self._check(
                self.fields.get(key) or self.field(key, f"The update of '{node}'"), own(value), node
            )
            for key, value in update.items()
        }

    def _check(self, field: Field, value: Any, node: str) -> Any:
        if type(value) is Writes:
            return Writes([self._check(field, each, node) for each in value.values])
        replaces = type(value) is Overwrite
        value = self._coerce(field, value.value if replaces else value)
        if self.is_model:
            try:
                value = (field.validator if replaces else field.write_validator)(value)
            except ValueError as error:
                problem = _explain(error).replace("0", field.key, 1)
                raise ConfigError(f"The node '{node}' wrote an invalid value: {problem}") from None
        return Overwrite(value) if replaces else value

    def _coerce(self, field: Field, value: Any) -> Any:
        if field.key not in self._conversations or value is None:
            return value
        if isinstance(value, list):
            return [as_message(item) for item in value]
        return [as_message(value)] if field.appends or field.reducer is None else value

    def changes_to(self, before: Mapping[str, Any], after: Mapping[str, Any]) -> Values:
        """The update that makes these whole values out of the earlier ones."""
        update: Values = {}
        for key, value in after.items():
            old, field = before.get(key), self._reduced.get(key)
            if key in before and (old is value or (old == value) is True):
                continue
            if field and field.appends and isinstance(old, list) and value[: len(old)] == old:
                update[key] = value[len(old) :]
            else:
                update[key] = Overwrite(value) if field else value
        return update

    def without_echoes(self, update: Values, lent: Any, before: Values) -> Values:
        """A node that returns the very list that it was lent means that list, not that list once more."""
        for key in self.appended.intersection(update):
            if update[key] is dict.get(vars(lent) if self.is_model else lent, key):
                whole = {key: update[key]}
                update = {name: value for name, value in update.items() if name != key}
                update.update(self.changes_to(before, whole))
        return update

    def merge(self, values: Values, node: str, update: Mapping[str, Any]) -> None:
        for key, value in update.items():
            if type(value) in IMMUTABLE and key not in self._reduced:
                values[key] = value
            else:
                self._write(values, node, key, value)

    def _write(self, values: Values, node: str, key: str, value: Any) -> None:
        field = self._reduced.get(key)
        if type(value) is Writes:
            for each in value.values:
                self._write(values, node, key, each)
        elif type(value) is Overwrite:
            values[key] = own(value.value)
        elif field is None or field.reducer is None or values.get(key) is None:
            values[key] = own(value)
        elif field.appends and isinstance(value, list) and isinstance(values[key], list):
            values[key] += own(value)
        else:
            try:
                values[key] = field.reducer(values[key], own(value))
            except TypeError as error:
                raise ConfigError(
                    f"The reducer of '{key}' cannot take {value!r:.80} from the node '{node}': {error}"
                ) from error

    def check_writers(self, updates: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        """Refuse the updates of one step if one of them would be lost."""
        first: dict[str, str] = {}
        for node, update in updates:
            for key, value in update.items():
                if key in self._reduced and not _replaces(value):
                    first.setdefault(key, node)
                elif key not in first:
                    first[key] = node
                elif key in self._reduced:
                    raise ConfigError(
                        f"'{node}' overwrites '{key}' in the step in which '{first[key]}' writes it. "
                        "Overwrite it in a step of its own."
                    )
                else:
                    raise ConfigError(
                        f"'{first[key]}' and '{node}' both wrote '{key}' in the same step. Give the key a "
                        "reducer, as in Annotated[list, operator.add], or let each write its own."
                    )

    def encode(self, values: Values) -> Values:
        data = {}
        for key, value in values.items():
            try:
                data[key] = self.fields[key].codec.encode(value)
                json.dumps(data[key])
                if isinstance(value, set | frozenset):  # their order differs between processes
                    data[key].sort(key=canonical)
            except (TypeError, ValueError, AttributeError) as error:
                raise ConfigError(
                    f"The state key '{key}' cannot be journaled: {error}. Use JSON data, or declare its "
                    "type in full, as in list[Message]."
                ) from error
        return data

    def decode(self, data: Values) -> Values:
        return {key: self.field(key, "The stored state").codec.decode(value) for key, value in data.items()}

    # A plain update is stored as an object, and any other as [object, marks], so that no data of the
    # user's can be taken for a mark.

    def _encode_delta(self, delta: Delta) -> Any:
        marks: dict[str, Any] = {}
        if isinstance(delta, Command):
            marks["goto"] = delta.goto
        data = {}
        for key, value in update_of(delta).items():
            field = self.fields[key]
            if type(value) is Writes or type(value) is Overwrite:
                writes = value.values if type(value) is Writes else [value]
                marks.setdefault("overwrites", {})[key] = [type(each) is Overwrite for each in writes]
                data[key] = [
                    field.codec.encode(each.value)
                    if type(each) is Overwrite
                    else field.write_codec.encode(each)
                    for each in writes
                ]
            else:
                data[key] = field.write_codec.encode(value)
        return [data, marks] if marks else data

    def _decode_delta(self, stored: Any) -> Delta:
        data, marks = stored if isinstance(stored, list) and len(stored) == 2 else (stored, {})
        if not isinstance(data, dict) or not isinstance(marks, dict):
            raise ConfigError(f"A node's result is a dict of the state keys to change, not {stored!r:.80}.")
        update = {}
        for key, value in data.items():
            field = self.field(key, "A stored update")
            if overwrites := marks.get("overwrites", {}).get(key):
                writes = [
                    Overwrite(field.codec.decode(each)) if replaces else field.write_codec.decode(each)
                    for each, replaces in zip(value, overwrites, strict=True)
                ]
                update[key] = writes[0] if len(writes) == 1 else Writes(writes)
            else:
                update[key] = field.write_codec.decode(value)
        return Command(update=update, goto=marks["goto"]) if "goto" in marks else update

    @cached_property
    def text_keys(self) -> tuple[str | None, str | None]:
        """The keys that hold a task and its answer, if the state makes that plain."""
        if "messages" in self.fields:
            return "messages", "messages"
        texts = [key for key, field in self.fields.items() if field.core is str]
        only = texts[0] if len(texts) == 1 else None
        return ("input" if "input" in self.fields else only, "output" if "output" in self.fields else only)


def update_of(delta: Delta) -> Mapping[str, Any]:
    return delta.update or {} if isinstance(delta, Command) else delta


def _replaces(value: Any) -> bool:
    return type(value) is Overwrite or (type(value) is Writes and any(map(_replaces, value.values)))


def _explain(error: ValueError) -> str:
    from stretto_patterns.schemas import explain

    return explain(error)
