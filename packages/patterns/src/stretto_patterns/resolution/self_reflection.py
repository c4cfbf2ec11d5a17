"""An author who reviews their own work."""

from __future__ import annotations

from collections.abc import Mapping

from stretto_patterns.confidence import ConfidenceProtocol
from stretto_patterns.members import (
    Member,
    MemberLike,
)
from stretto_patterns.resolution.refinement import Reflection
from stretto_patterns.verdicts import Approval
from stretto_protocols import (
    ConfigError,
)


class SelfReflection(Reflection):
    """The agent drafts, critiques (unless there is a `critic`) and redrafts, until the critique approves."""

    pattern_type = "self_reflection"

    def __init__(
        self,
        agent: MemberLike,
        critic: MemberLike | None = None,
        max_rounds: int = 3,
        stop_phrase: str = "APPROVED",
        *,
        confidence_threshold: float | None = None,
        confidence_protocol: ConfidenceProtocol | None = None,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(
            agent,
            agent if critic is None else critic,
            max_rounds,
            confidence_threshold,
            confidence_protocol,
            name,
            prompts,
        )
        self.stop_phrase, self._approval = stop_phrase, Approval(stop_phrase)
        if critic is None and getattr(agent, "output_type", None) not in (None, str):
            raise ConfigError(
                f"'{self.agent.name}' has an output_type, so it cannot critique. Pass a critic."
            )

    @property
    def agent(self) -> Member:
        return self._writer

    @property
    def critic(self) -> Member:
        return self._judge
