"""The example project: the demo's support desk, and a classifier to measure and improve."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from stretto_studio.services.access import Caller
from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.documents import Entries, entries_of
from stretto_studio.services.definitions.models import Import, Imported
from stretto_studio.services.definitions.offers import DEMO, DEMO_FILE
from stretto_studio.services.measuring.models.datasets import NewCase, NewDataset
from stretto_studio.services.measuring.models.evaluators import NewEvaluator

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_ADDED: Entries = {
    ("", "metadata"): {
        "name": "Example",
        "description": "A made-up shop's support desk, whose refunds wait for a person, and a classifier.",
    },
    ("tools", "lookup_order"): {
        "idempotent": True,
        "example": {"status": "delivered", "charges": [24.5, 24.5]},
    },
    ("tools", "refund"): {"approval": True, "example": "Refunded."},
    ("agents", "labeller"): {
        "prompt": "Label the ticket as delivery, billing or general. Answer with the label alone.",
        "settings": {"max_tokens": 1000},
    },
    ("workflows", "classify"): {"pattern": "graph", "graph": {"nodes": {"label": {"run": "labeller"}}}},
}
_TICKETS = {
    "delivery": (
        "Where is my order A-1042?",
        "The parcel was due on Monday and has not come.",
        "Can you send it to my office instead?",
        "Tracking has said 'label created' for a week.",
        "The courier left a card. When will they try again?",
        "I paid for express shipping. Which day will it arrive?",
        "Only one of my two boxes turned up.",
        "It says delivered, but there is nothing at my door.",
    ),
    "billing": (
        "I was charged twice for order A-1007.",
        "Please send me an invoice with my company's name on it.",
        "My card was declined, but the money has left my account.",
        "The kettle arrived fine, but the discount was not taken off.",
        "When will my refund show up?",
        "Why is there a shipping fee on my statement? It said free.",
        "Can I switch this order to another card?",
        "The total is higher than it was in the basket.",
    ),
    "general": (
        "Do you have a shop that I can visit?",
        "Does the desk lamp come in green?",
        "I forgot my password.",
        "How do I descale the kettle?",
        "Please take me off your mailing list.",
        "Are you hiring?",
        "It came early and I love it. Thank you!",
        "Which bulb fits the lamp?",
    ),
}


def create_example(studio: Studio, caller: Caller) -> Imported:
    """It can be simulated at once, and runs for real on the server's default model."""
    demo = DEMO_FILE.read_text("utf-8")
    demo = demo[demo.index("api_version") :]  # its heading is about the command
    text = texts.write(entries_of(texts.read(demo)) | _ADDED, demo)
    grants = [(DEMO, section, name) for section, name in _ADDED if section == "tools"]
    made = studio.transfer.import_blueprint(caller, Import(yaml=text), grants=grants)
    project_id = made.project.id
    owner = replace(caller, roles={project_id: "owner"})
    cases = [
        NewCase(input=ticket, expected=label) for label, tickets in _TICKETS.items() for ticket in tickets
    ]
    about = "Made-up tickets for the workflow classify, written and labelled by a model."
    studio.datasets.create(owner, project_id, NewDataset(name="Tickets", description=about, cases=cases))
    studio.evaluators.create(owner, project_id, NewEvaluator(name="Right label", kind="exact_match"))
    return made
