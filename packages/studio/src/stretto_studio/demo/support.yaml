# A support desk. No agent names a provider, so give it a model:
#   stretto run support.yaml support "Where is my order A-1042?" --model openai:gpt-5.4-mini
api_version: stretto/v1
metadata:
  name: support-desk
  description: Classifies a ticket, looks up the order and answers. A refund waits for a person.

tools:
  lookup_order:
    python: shop.py:lookup_order
    idempotent: true
  refund:
    python: shop.py:refund
    approval: true

agents:
  triage:
    prompt: You sort the tickets of a shop's support desk.
    settings: &brief {max_tokens: 1000}
  delivery:
    description: Where an order is and when it arrives
    prompt: >-
      You answer questions about deliveries in one or two sentences.
      If the ticket has an order number, look the order up first.
    tools: [lookup_order]
    settings: *brief
    max_turns: 6
  billing:
    description: Charges and refunds for an order
    prompt: >-
      You answer questions about payments in one or two sentences.
      If the ticket has an order number, look the order up first.
      If it was charged more than once, refund the extra charge.
    tools: [lookup_order, refund]
    settings: *brief
    max_turns: 6
  general:
    description: Anything else
    prompt: You work at a support desk. Answer the customer in one or two sentences.
    settings: *brief

workflows:
  support:
    pattern: supervisor
    agents:
      classifier: triage
      routes: {delivery: delivery, billing: billing, general: general}
