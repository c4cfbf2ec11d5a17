"""What routing and cascades share: being one provider that stands for several."""

from __future__ import annotations

from collections.abc import Mapping

from stretto_protocols import Capability, Provider


class ProviderGroup(Provider):
    """It can do whatever one of its models can. It has no price: each call is billed where it is made."""

    def __init__(self, kind: str, providers: Mapping[str, Provider]) -> None:
        self.providers = providers
        self.model_id = f"{kind}({', '.join(provider.model_id for provider in providers.values())})"
        self.capabilities = frozenset[Capability]().union(*[llm.capabilities for llm in providers.values()])

    @property
    def context_window(self) -> int | None:  # type: ignore[override]
        windows = [provider.context_window for provider in self.providers.values()]
        return None if None in windows else max(filter(None, windows), default=None)
