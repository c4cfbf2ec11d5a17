"""How a run was started, stored with it so that any process can build the same flow again."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from stretto_protocols import (
    ConfigError,
    Provider,
    RunRecord,
    UnknownRunError,
    database_url,
    describe,
    stretto_home,
)

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec, RuntimeGraph
    from stretto_trace import BaseJournal

LABEL = "stretto.launch"
VERSION = 1
#: The one adapter whose runs are stored.
NATIVE = "stretto"

_ADDRESS_VARIABLES = (
    "OPENAI_BASE_URL",
    "ANTHROPIC_BASE_URL",
    "GEMINI_BASE_URL",
    "OLLAMA_BASE_URL",
    "OLLAMA_HOST",
)
#: Stored in place of an address that may hold a credential.
WITHHELD = "[withheld]"


def home() -> Path:
    return stretto_home().resolve()


def journal_path() -> Path:
    return home() / "runs.db"


def has_journal() -> bool:
    return bool(database_url()) or journal_path().exists()


def open_journal(create: bool = True) -> BaseJournal:
    from stretto_trace import Journal, PostgresJournal

    if url := database_url():
        from stretto_studio.settings import Settings

        return PostgresJournal(url, lease_seconds=Settings.from_environment().takeover_seconds)
    path = journal_path()
    if not create and not path.exists():
        raise ConfigError(
            f"There are no runs in {home()}. If they are elsewhere, set --home or STRETTO_HOME."
        )
    return Journal(path)


def storable(url: str) -> str:
    return WITHHELD if any(mark in url for mark in "@?#") else url


@dataclass(frozen=True)
class ModelChoice:
    model: str | None = None
    base_url: str | None = None
    price: tuple[float, float] | None = None

    def updated(self, other: ModelChoice) -> ModelChoice:
        """With what `other` gives. Another model keeps the server only if that is plainly meant."""
        kept = self
        if other.model not in (None, self.model):
            kept = replace(self, price=None)
            same_vendor = (other.model or "").partition(":")[0] == (self.model or "").partition(":")[0]
            if self.base_url and other.base_url is None and not same_vendor:
                raise ConfigError(
                    f"The run uses the server {self.base_url}. Say where {other.model} is with --base-url, "
                    "or give --base-url '' for its provider's own."
                )
        return replace(kept, **{key: value for key, value in vars(other).items() if value is not None})

    def keywords(self) -> dict[str, Any]:
        if self.base_url == WITHHELD:
            raise ConfigError(
                "The run's base URL may hold a credential, so it was not stored. Give --base-url."
            )
        return {**vars(self), "base_url": self.base_url or None, "price": self.price and tuple(self.price)}

    def stored(self) -> dict[str, Any]:
        return {**vars(self), "base_url": self.base_url and storable(self.base_url)}

    def provider(self) -> Provider:
        from stretto_blueprint import missing_key
        from stretto_providers import model

        keywords = self.keywords()
        made = model(keywords.pop("model"), **keywords)
        if variable := missing_key(made):
            raise ConfigError(f"{made.model_id} needs a key. Set {variable}, or choose another --model.")
        return made


@dataclass
class Launch:
    file: str
    workflow: str
    mode: Literal["real", "simulated", "scripted"] = "real"
    models: ModelChoice = field(default_factory=ModelChoice)
    budget: float | None = None
    #: For a fork, the model that one agent uses from the edited step on.
    step_model: ModelChoice | None = None
    #: Where it was started, which is where its tools expect to be.
    directory: str = field(default_factory=os.getcwd)
    #: The variables that chose its models and their servers, and those that its blueprint reads.
    environment: dict[str, str] = field(default_factory=dict)
    #: The blueprint as it was, for when the file has changed or gone.
    blueprint: dict[str, Any] = field(default_factory=dict)
    #: The engine. Until it is chosen, the blueprint's `package.runtime` decides.
    adapter: str = ""

    def labels(self, spec: BlueprintSpec) -> dict[str, Any]:
        from stretto_blueprint import as_written

        chosen = {name: os.environ.get(name) for name in ("STRETTO_MODEL", *_ADDRESS_VARIABLES)}
        chosen |= spec.source.references.values
        data = asdict(self) | {
            "version": VERSION,
            "file": str(Path(self.file).resolve()),
            "models": self.models.stored(),
            "step_model": self.step_model and self.step_model.stored(),
            "environment": {
                name: value if name == "STRETTO_MODEL" else storable(value)
                for name, value in chosen.items()
                if value
            },
            "blueprint": as_written(spec),
        }
        return {LABEL: data}

    @classmethod
    def of(cls, record: RunRecord) -> Launch:
        data = dict(record.labels.get(LABEL) or {})
        if not data:
            raise ConfigError(f"Run {record.id} was started from Python, so call resume() or fork() there.")
        if data.pop("version") > VERSION:
            raise ConfigError(f"Run {record.id} was started by a newer Stretto. Upgrade to go on with it.")
        data["models"] = ModelChoice(**data["models"])
        data["step_model"] = data["step_model"] and ModelChoice(**data["step_model"])
        data["adapter"] = NATIVE
        return cls(**data)

    @property
    def name(self) -> str:
        """The stored blueprint's."""
        name: str = self.blueprint["metadata"]["name"]
        return self.stored_spec(allow_unset=True).metadata.name if "${" in name else name

    def continues(self, spec: BlueprintSpec, journal: BaseJournal, run_id: str) -> bool:
        """Whether the run exists. It must not be another workflow's, or a simulation of this one."""
        try:
            earlier = Launch.of(journal.get(run_id))
        except UnknownRunError:
            return False
        name = earlier.name
        if (earlier.mode, earlier.workflow, name) != (self.mode, self.workflow, spec.metadata.name):
            raise ConfigError(
                f"Run {run_id} exists as a {earlier.mode} run of '{earlier.workflow}' in the blueprint "
                f"'{name}'. Use another --run-id."
            )
        return True

    def restore_environment(self) -> None:
        """Without this, a run that began on a private server would go on at the vendor's."""
        for name, value in self.environment.items():
            if not os.environ.get(name):
                if value == WITHHELD:
                    raise ConfigError(
                        f"The run's {name} may hold a credential, so it was not stored. Set it."
                    )
                os.environ[name] = value

    def load(self, as_started: bool = False) -> BlueprintSpec:
        from stretto_blueprint import load_blueprint

        allow_unset = self.mode == "simulated"
        if self.blueprint and (as_started or not Path(self.file).exists()):
            return self.stored_spec(allow_unset)
        if self.file.lower().endswith(".zip"):
            from stretto_studio.units import unpacked

            self.file = str(unpacked(Path(self.file)))
        return load_blueprint(self.file, allow_unset=allow_unset)

    def choose_adapter(self, spec: BlueprintSpec) -> str:
        from stretto_blueprint import AdapterRegistry

        if self.adapter != NATIVE:
            self.adapter = (
                AdapterRegistry.resolve(self.adapter) if self.adapter else AdapterRegistry.runtime_of(spec)
            )
        return self.adapter

    def stored_spec(self, allow_unset: bool = False) -> BlueprintSpec:
        from stretto_blueprint import load_blueprint_from_str

        path = Path(self.file)
        env = {**os.environ, **{name: value for name, value in self.environment.items() if value != WITHHELD}}
        return load_blueprint_from_str(
            describe(self.blueprint),
            "json",
            name=f"{path} (as stored with the run)",
            folder=path.parent,
            env=env,
            allow_unset=allow_unset,
        )

    def require_native(self, spec: BlueprintSpec) -> None:
        if self.choose_adapter(spec) != NATIVE and self.mode == "real":
            raise ConfigError(
                f"The blueprint's runtime is '{self.adapter}', and this command runs only on '{NATIVE}'. "
                "Change package.runtime, or use `stretto run`."
            )

    def compile(self, spec: BlueprintSpec, workflows: list[str] | None = None) -> RuntimeGraph:
        from stretto_blueprint import compile_blueprint

        self.require_native(spec)
        keywords = self.models.keywords()
        if self.mode == "scripted":
            from stretto_studio.demo.script import ScriptedModel

            keywords["model"] = ScriptedModel()
        graph = compile_blueprint(
            spec, workflows=workflows or [self.workflow], simulate=self.mode == "simulated", **keywords
        )
        if self.budget is not None:
            from stretto_compress import CostBudget

            graph.wire_budget(CostBudget(usd=self.budget))
        try:
            return graph.check_setup(capped=self.budget is not None)
        except ConfigError:
            graph.close()
            raise
