"""Typed changes to a blueprint. Each is plain data, so it can be stored, shown and applied again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from stretto_optimization.datasets import as_text
from stretto_optimization.errors import MutationError
from stretto_optimization.specs import Spec, copy_of, entry, literal, nodes_of, places
from stretto_protocols import describe, did_you_mean

_EXAMPLES = "\n\nExamples of correct answers:\n\n"


@dataclass(frozen=True)
class Mutation:
    KIND: ClassVar[str]

    def apply(self, spec: Spec) -> None:
        """Change `spec` in place, or raise `MutationError`."""
        raise NotImplementedError

    def summary(self) -> str:
        """One line, with no text from a prompt or a case."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.KIND, **asdict(self)}

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> Mutation:
        kinds = {kind.KIND: kind for kind in Mutation.__subclasses__()}
        fields = dict(data)
        if (kind := str(fields.pop("kind", ""))) not in kinds:
            raise MutationError(f"There is no mutation '{kind}'. {did_you_mean(kind, [*kinds])}")
        try:
            return kinds[kind](**fields)
        except TypeError as error:
            raise MutationError(f"The mutation '{kind}' has the wrong fields: {error}.") from None


def mutate(spec: Mapping[str, Any], mutations: Iterable[Mutation]) -> Spec:
    """A changed copy."""
    changed = copy_of(spec)
    for mutation in mutations:
        try:
            mutation.apply(changed)
        except (TypeError, AttributeError, LookupError):  # an earlier one left a value of the wrong kind
            raise MutationError(f"The blueprint has no place for this: {mutation.summary()}.") from None
    return copy_of(changed)


def mutations_between(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Mutation]:
    """What turns one blueprint into another, down to single settings of its agents and workflows."""

    def changes(path: list[str], old: Any, new: Any) -> Iterator[Mutation]:
        # Deeper down, order counts: stages may be a mapping.
        if isinstance(old, Mapping) and isinstance(new, Mapping) and len(path) < 3:
            for key in {**old, **new}:
                yield from changes([*path, key], old.get(key), new.get(key))
        elif describe(old) != describe(new):
            yield SetConfig(path, new)

    return list(changes([], before, after))


def instruction_of(prompt: str) -> str:
    """A prompt without the examples that `SetExamples` added."""
    return prompt.partition(_EXAMPLES)[0]


@dataclass(frozen=True)
class SetInstruction(Mutation):
    """Replace an agent's prompt, keeping its examples."""

    KIND = "set_instruction"
    agent: str
    text: str

    def apply(self, spec: Spec) -> None:
        agent = entry(spec, "agents", self.agent)
        agent["prompt"] = self.text + "".join(agent["prompt"].partition(_EXAMPLES)[1:])

    def summary(self) -> str:
        return f"rewrite the instruction of {self.agent}"


@dataclass(frozen=True)
class SetExamples(Mutation):
    """Put examples, each with an `input` and an `output`, at the end of an agent's prompt."""

    KIND = "set_examples"
    agent: str
    examples: list[dict[str, Any]]

    def apply(self, spec: Spec) -> None:
        agent = entry(spec, "agents", self.agent)
        # An answer with a schema that is not an object's travels inside one.
        wrapped = bool(agent.get("output")) and agent["output"].get("type") != "object"
        shown = []
        for example in self.examples:
            answer = describe({"value": example["output"]}) if wrapped else as_text(example["output"])
            shown.append(literal(f"Input: {example['input']}\nOutput: {answer}"))
        instruction = instruction_of(agent["prompt"])
        agent["prompt"] = instruction.rstrip() + _EXAMPLES + "\n\n".join(shown) if shown else instruction

    def summary(self) -> str:
        return f"give {self.agent} {len(self.examples)} examples"


@dataclass(frozen=True)
class SetModel(Mutation):
    """Move an agent to one of the blueprint's providers, or to a model's name, which becomes one."""

    KIND = "set_model"
    agent: str
    model: str

    def apply(self, spec: Spec) -> None:
        agent = entry(spec, "agents", self.agent)
        providers = spec["providers"] = spec.get("providers") or {}
        if self.model not in providers:
            # A bare name stays on the agent's own server; the old model's price does not come along.
            old = {} if ":" in self.model else providers.get(agent.get("provider"), {})
            kept = {key: old[key] for key in ("provider", "base_url", "api_key_env") if key in old}
            providers[self.model] = {"model": self.model, **kept}
        agent["provider"] = self.model

    def summary(self) -> str:
        return f"move {self.agent} to {self.model}"


@dataclass(frozen=True)
class SetConfig(Mutation):
    """Set any value, such as `agents.triage.settings.temperature`, or with `None` remove it.

    Give the path as a list if a name in it has a dot.
    """

    KIND = "set_config"
    path: str | list[str]
    value: Any

    @property
    def keys(self) -> list[str]:
        return self.path.split(".") if isinstance(self.path, str) else self.path

    def apply(self, spec: Spec) -> None:
        if not self.keys:
            raise MutationError("The path to set is empty.")
        *above, last = self.keys
        if len(above) > 1 and above[0] in ("agents", "workflows", "providers"):
            entry(spec, above[0], above[1])
        holder: Any = spec
        for key in above:
            if holder.get(key) is None:
                holder[key] = {}
            if not isinstance(holder := holder[key], dict):
                raise MutationError(f"'{key}' in {'.'.join(self.keys)} is not a mapping. Set it as a whole.")
        if self.value is None:
            holder.pop(last, None)
        else:
            holder[last] = copy_of({"value": self.value})["value"]

    def summary(self) -> str:
        if self.keys[2:] == ["output"] and isinstance(self.value, dict) and "enum" in self.value:
            return f"hold {self.keys[-2]}'s answer to {len(self.value['enum'])} labels"
        plain = isinstance(self.value, int | float | None)
        return f"set {'.'.join(self.keys)}" + (f" to {describe(self.value)}" if plain else "")


@dataclass(frozen=True)
class InsertNode(Mutation):
    """Add a member after another one. Given a `prompt`, it is a new agent on the same provider."""

    KIND = "insert_node"
    workflow: str
    node: str
    after: str
    prompt: str | None = None

    def apply(self, spec: Spec) -> None:
        flow = entry(spec, "workflows", self.workflow)
        if self.prompt is not None:
            if self.node in spec["agents"]:
                raise MutationError(f"There already is an agent '{self.node}'.")
            provider = spec["agents"].get(self.after, {}).get("provider")
            spec["agents"][self.node] = {
                "prompt": self.prompt,
                **({"provider": provider} if provider else {}),
            }
        if flow.get("graph"):
            nodes = flow["graph"]["nodes"]
            before = nodes[self.after] = _node_of(flow, self.after)
            if self.node in nodes:
                raise MutationError(f"There already is a node '{self.node}'.")
            nodes[self.node] = {key: before.pop(key) for key in ("branches", "next") if key in before}
            before["next"] = self.node
            return
        holder, key = _place_of(flow, self.after)
        if flow.get("pattern") == "single":
            flow.update(pattern="pipeline", agents={"stages": [self.after, self.node]})
        elif isinstance(holder, list):
            holder.insert(key + 1, self.node)
        else:
            items = list(holder.items())
            items.insert(list(holder).index(key) + 1, (self.node, self.node))
            holder.clear()
            holder.update(items)

    def summary(self) -> str:
        return f"insert {self.node} after {self.after}"


@dataclass(frozen=True)
class RemoveNode(Mutation):
    KIND = "remove_node"
    workflow: str
    node: str

    def apply(self, spec: Spec) -> None:
        flow = entry(spec, "workflows", self.workflow)
        if graph := flow.get("graph"):
            if (node := _node_of(flow, self.node)).get("branches"):
                raise MutationError(f"'{self.node}' chooses among branches. Reconnect them first.")
            if next(iter(graph["nodes"])) == self.node:
                graph.setdefault("start", self.node)
            _redirect(flow, self.node, _listed(node.get("next") or "END"), None)
            del graph["nodes"][self.node]
        else:
            holder, key = _place_of(flow, self.node)
            del holder[key]

    def summary(self) -> str:
        return f"remove {self.node} from {self.workflow}"


@dataclass(frozen=True)
class Reconnect(Mutation):
    """Send what went to `node` to `to` instead: everywhere, or only from the route, role or node `edge`."""

    KIND = "reconnect"
    workflow: str
    node: str
    to: str
    edge: str | None = None

    def apply(self, spec: Spec) -> None:
        flow = entry(spec, "workflows", self.workflow)
        found = [
            (holder, key)
            for holder, key in places(flow.get("agents") or {})
            if holder[key] == self.node and self.edge in (None, key)
        ]
        if not (found or _redirect(flow, self.node, [self.to], self.edge)):
            raise MutationError(f"No such edge of '{self.workflow}' leads to '{self.node}'.")
        for holder, key in found:
            holder[key] = self.to

    def summary(self) -> str:
        return f"reconnect {self.edge or self.node} to {self.to}"


@dataclass(frozen=True)
class SwapPattern(Mutation):
    """Give a workflow another shape; its guardrails and recovery stay. `parts` are nested workflows."""

    KIND = "swap_pattern"
    workflow: str
    pattern: str
    agents: dict[str, Any]
    config: dict[str, Any] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)

    def apply(self, spec: Spec) -> None:
        flow, own = entry(spec, "workflows", self.workflow), copy_of(asdict(self))
        flow.update(pattern=self.pattern, agents=own["agents"], config=own["config"])
        flow.pop("graph", None)
        if not self.config:
            del flow["config"]
        spec["workflows"].update(own["parts"])

    def summary(self) -> str:
        return f"make {self.workflow} a {self.pattern}"


def _place_of(flow: Mapping[str, Any], node: str) -> tuple[Any, Any]:
    found = {holder[key]: (holder, key) for holder, key in reversed([*places(flow.get("agents") or {})])}
    if node not in found:
        raise MutationError(f"The workflow has no member '{node}'. {did_you_mean(node, [*found])}")
    return found[node]


def _node_of(flow: Mapping[str, Any], name: str) -> dict[str, Any]:
    if name not in (nodes := nodes_of(flow)):
        raise MutationError(f"The graph has no node '{name}'. {did_you_mean(name, [*nodes])}")
    return nodes[name]


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def _redirect(flow: Mapping[str, Any], old: str, new: list[str], source: str | None) -> bool:
    """Point a graph's edges at `new` in place of `old`. Returns whether there were any."""
    edges = [(flow["graph"], "start")] if flow.get("graph") and source in (None, "START") else []
    for name, node in nodes_of(flow).items():
        if source in (None, name):
            edges += [(holder, "next") for holder in (node, *(node.get("branches") or ()))]
    edges = [(holder, key) for holder, key in edges if old in _listed(holder.get(key) or [])]
    for holder, key in edges:
        names = [name for each in _listed(holder[key]) for name in (new if each == old else [each])]
        holder[key] = names[0] if len(set(names)) == 1 else list(dict.fromkeys(names))
    return bool(edges)
