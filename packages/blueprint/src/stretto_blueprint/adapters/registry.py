"""Finds adapters by name."""

from __future__ import annotations

from importlib.metadata import entry_points

from stretto_blueprint.adapters.base import RuntimeAdapter, logger
from stretto_blueprint.schema import NATIVE, BlueprintSpec
from stretto_protocols import ConfigError, did_you_mean

#: Runtimes that `pyagent/v1` files name. All but the first only echo their input there.
PYAGENT_RUNTIMES = ("pyagent", "simple_loop", "state_machine", "sequential_chain", "single_agent")


class AdapterRegistry:
    """The adapters in an entry-point group. Looking one up does not import its engine."""

    GROUP = "stretto_blueprint.adapters"

    @classmethod
    def names(cls) -> list[str]:
        """Every registered name, whether or not its engine is installed. Nothing is imported."""
        return sorted(entry_points(group=cls.GROUP).names, key=lambda name: (name != NATIVE, name))

    @classmethod
    def discover(cls, *, installed_only: bool = True) -> dict[str, type[RuntimeAdapter]]:
        adapters = {}
        for name in cls.names():
            try:
                adapters[name] = cls.get(name, installed_only=False)
            except ConfigError as error:  # one broken package must not hide the others
                logger.warning("%s", error)
        return {name: each for name, each in adapters.items() if not (installed_only and each.missing())}

    @classmethod
    def get(cls, name: str, *, installed_only: bool = True) -> type[RuntimeAdapter]:
        name = cls.resolve(name)
        try:
            adapter = entry_points(group=cls.GROUP)[name].load()
        except Exception as error:
            raise ConfigError(f"The adapter '{name}' cannot be imported: {error!r}") from error
        if not (isinstance(adapter, type) and issubclass(adapter, RuntimeAdapter)):
            raise ConfigError(f"The entry point of the adapter '{name}' must name a RuntimeAdapter class.")
        if installed_only:
            adapter.require_installed()
        return adapter

    @classmethod
    def runtime_of(cls, spec: BlueprintSpec) -> str:
        """The adapter that `package.runtime` names, or else the native one."""
        return cls.resolve(spec.package.runtime) if spec.package else NATIVE

    @classmethod
    def resolve(cls, name: str) -> str:
        """The registered name that `name` stands for."""
        known = cls.names()
        if name in known:
            return name
        if name in PYAGENT_RUNTIMES:
            logger.warning("The runtime '%s' is pyagent's, so the adapter '%s' is used.", name, NATIVE)
            return NATIVE
        raise ConfigError(f"There is no adapter '{name}'. {did_you_mean(name, known)}")
