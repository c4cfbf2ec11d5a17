"""Try the cheap model, and go to a stronger one only when its answer will not do."""

from __future__ import annotations

import inspect
import json
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Real
from typing import Any

from stretto_protocols import (
    Capability,
    ConfigError,
    ContextWindowError,
    Guard,
    GuardrailResult,
    Message,
    ModelReply,
    ModelRequest,
    Provider,
    ProviderError,
    Schema,
    Scope,
    Usage,
    call_function,
    current_scope,
    emit_chunk,
    emit_event,
    step,
)
from stretto_router.group import ProviderGroup
from stretto_router.lineup import Registry, read_registry
from stretto_router.needs import Needs, annotate, refusal, tool_loop_note

logger = logging.getLogger("stretto.router")

#: A function, sync or async, of the answer's text, or of the text and the messages that it answers.
Judge = Callable[..., Any]

_ASK_RATING = Message.user(
    "How likely is it that your answer above is correct and complete? "
    'Reply with only JSON, {"confidence": P}, where P is a probability from 0 to 1.'
)
# A list of values, because small models otherwise answer in percent or on a scale of their own.
_RATING = Schema(
    "rating",
    {
        "type": "object",
        "properties": {"confidence": {"type": "number", "enum": [tenth / 10 for tenth in range(11)]}},
        "required": ["confidence"],
        "additionalProperties": False,
    },
)
_RATING_TEXT = re.compile(r'"confidence"\s*:\s*([01](?:\.\d+)?)\s*[,}]')
_JSON_START = re.compile(r"[{\[]")
_decode = json.JSONDecoder(strict=False).raw_decode


class Cascade(ProviderGroup):
    """Asks `models` in order, cheapest first, until an answer is good enough. The last one's always stands.

    An answer is passed over if it is cut off, refused, empty or malformed; if `check` (a function or a guard)
    fails it; or if its confidence is below `min_confidence`. Confidence comes from the `confidence` function,
    or else from one more call in which the model rates its own answer.
    """

    def __init__(
        self,
        models: Registry,
        *,
        check: Judge | Guard | None = None,
        confidence: Judge | None = None,
        min_confidence: float | None = None,
    ) -> None:
        super().__init__("cascade", read_registry(models))
        if len(self.providers) < 2:
            raise ConfigError("A cascade needs at least two models, cheapest first.")
        if confidence is not None and min_confidence is None:
            raise ConfigError("confidence= needs min_confidence=, the least value to accept, such as 0.7.")
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise ConfigError(f"min_confidence is from 0 to 1, not {min_confidence}.")
        self.min_confidence = min_confidence
        self._check = None if check is None else _Judge("check", getattr(check, "check", check), _as_failure)
        self._confidence = None if confidence is None else _Judge("confidence", confidence, _as_confidence)

    async def generate(self, request: ModelRequest) -> ModelReply:
        names = self._able(request)
        usages: list[Usage] = []
        escalations: list[dict[str, str]] = []
        for name, following in zip(names, [*names[1:], None], strict=True):
            provider = self.providers[name]
            try:
                reply = await provider.generate(request)
            except ProviderError as error:
                # A wrong key or model name would otherwise send every call to the dear model, unnoticed.
                if following is None or not (error.retryable or isinstance(error, ContextWindowError)):
                    raise
                cause = f"failed with {type(error).__name__}"
            else:
                usages.append(reply.usage)
                if following is None or not (
                    cause := await self._objection(provider, request, reply, usages)
                ):
                    break
                emit_chunk("restart", f"{name} {cause}")
            escalations.append({"model": name, "reason": cause})
            logger.info("%s %s; asking %s.", name, cause, following)
            emit_event("cascade_escalation", {"from_model": name, "to_model": following, "reason": cause})
        return annotate(
            replace(reply, usage=Usage.total(usages)), cascade_model=name, escalations=escalations
        )

    def _able(self, request: ModelRequest) -> list[str]:
        """The models that can take the request, from the one that a tool loop has already reached."""
        needs = Needs.of(request)
        causes = {
            name: needs.unmet_by(p.capabilities, p.context_window) or "" for name, p in self.providers.items()
        }
        names = [name for name, cause in causes.items() if not cause]
        if not names:
            raise refusal(causes)
        for name, cause in causes.items():
            if cause:
                logger.info("%s %s; skipping it.", name, cause)
        current = tool_loop_note(request, "cascade_model")
        return names[names.index(current) :] if current in names else names

    async def _objection(
        self, provider: Provider, request: ModelRequest, reply: ModelReply, usages: list[Usage]
    ) -> str:
        """Why the reply will not do; empty if it will."""
        if (defect := _defect(request, reply)) or reply.message.tool_calls:
            return defect
        with _unstreamed():
            if self._check and (failure := await self._check(request, reply)):
                return str(failure)
            if self.min_confidence is None:
                return ""
            if self._confidence:
                confidence = await self._confidence(request, reply)
            else:
                confidence = await _self_rating(provider, request, reply, usages)
        if confidence is None:
            return "gave no readable confidence"
        if confidence < self.min_confidence:
            return f"had confidence {confidence:g}, below {self.min_confidence:g}"
        return ""


class _Judge:
    """A user's function as a step, so that a resume keeps its verdict and pays for no judge twice."""

    def __init__(self, name: str, function: Any, read: Callable[[Any], Any]) -> None:
        if not callable(function):
            raise ConfigError(f"{name}= takes a function of the answer's text, not {function!r}.")
        self.name, self.function, self.read = name, function, read
        self.takes_messages = False
        with suppress(ValueError):  # some built-ins have no signature
            parameters = inspect.signature(function).parameters.values()
            required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
            self.takes_messages = len(required) > 1

    async def __call__(self, request: ModelRequest, reply: ModelReply) -> Any:
        async def judge(text: str) -> Any:
            extra = [list(request.messages)] if self.takes_messages else []
            return self.read(await call_function(self.function, text, *extra))

        return await step(self.name, judge, reply.message.content)


def _as_failure(verdict: Any) -> str:
    if isinstance(verdict, GuardrailResult):
        return "" if verdict.passed else f"failed the check: {verdict.message}"
    if isinstance(verdict, str | Message):  # a judge's "no" is truthy
        raise ConfigError("check= must return True or False, not text. Read the verdict inside the function.")
    return "" if verdict else "failed the check"


def _as_confidence(value: Any) -> float | None:
    if value is None:
        return None
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ConfigError(f"confidence= must return a number from 0 to 1, or None, not {value!r}.")
    return float(value)


def _defect(request: ModelRequest, reply: ModelReply) -> str:
    message = reply.message
    if reply.finish_reason in ("length", "refusal"):
        return "was cut off" if reply.finish_reason == "length" else "refused"
    if calls := message.tool_calls:
        known = {tool.name for tool in request.tools}
        valid = all(call.name in known and isinstance(call.arguments, dict) for call in calls)
        return "" if valid else "made a malformed tool call"
    if not message.content.strip():
        return "gave an empty answer"
    if request.output:
        # The agent reads JSON that is fenced or follows some words, so that is no reason to pay more.
        answer = message.content.rpartition("</think>")[2]
        start = _JSON_START.search(answer)
        try:
            value, _ = _decode(answer.strip() if start is None else answer[start.start() :])
        except (ValueError, RecursionError):
            return "did not answer in JSON"
        for key in request.output.schema.get("required", ()):
            if not isinstance(value, dict) or key not in value:
                return f"left '{key}' out of its JSON"
    return ""


async def _self_rating(
    provider: Provider, request: ModelRequest, reply: ModelReply, usages: list[Usage]
) -> float | None:
    output = _RATING if Capability.STRUCTURED_OUTPUT in provider.capabilities else None
    # A history with tool calls needs their definitions, but the rating must not call one. Limits that were
    # meant for the answer, such as one token for a label, would cut the rating off.
    tool_choice = "none" if request.tools else None
    settings = replace(request.settings, tool_choice=tool_choice, max_tokens=None, stop=None)
    try:
        rating = await provider.generate(
            ModelRequest([*request.messages, reply.message, _ASK_RATING], request.tools, output, settings)
        )
    except ProviderError as error:
        logger.warning("%s could not rate its answer: %s", provider.model_id, error)
        return None
    usages.append(rating.usage)
    found = _RATING_TEXT.findall(rating.message.content)
    return float(found[-1]) if found and float(found[-1]) <= 1 else None


@contextmanager
def _unstreamed() -> Iterator[None]:
    """Keep a judge's words out of the answer's stream."""
    if current_scope() is None:
        yield
        return
    with Scope("group", "judging") as scope:
        scope.sink = None
        yield
