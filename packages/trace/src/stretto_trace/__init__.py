"""The journal, the event bus, cost tracking, record and replay, and exporters."""
