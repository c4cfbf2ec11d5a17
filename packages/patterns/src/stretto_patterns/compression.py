"""Where the compressor hook is applied: to hand-offs and tool results, never to a final answer."""

from stretto_protocols import Compressor, emit_event, estimate_tokens


def shorten(compressor: Compressor, text: str, source: str) -> str:
    shorter = compressor.compress(text).compressed
    before, after = estimate_tokens(text), estimate_tokens(shorter)
    emit_event(
        "compression",
        {
            "agent_name": source,
            "original_tokens": before,
            "compressed_tokens": after,
            "savings_pct": 1 - after / before if before else 0.0,
        },
    )
    return shorter
