"""The support desk that `stretto demo` runs."""

from pathlib import Path

BLUEPRINT = Path(__file__).with_name("support.yaml")
WORKFLOW = "support"
TICKETS = ("Where is my order A-1042?", "I was charged twice for order A-1007.")
