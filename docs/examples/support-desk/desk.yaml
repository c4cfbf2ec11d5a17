api_version: stretto/v1
metadata: {name: desk, version: 1.0.0}

providers:
  main: {model: "openai:gpt-5.4-mini"}

tools:
  look_up_order: {python: "shop.py:look_up_order", read_only: true}
  refund: {python: "shop.py:refund", approval: true}

agents:
  triage:
    provider: main
    prompt: Sort the customer's message.
    settings: {max_tokens: 200}
  billing:
    provider: main
    description: Charges and refunds.
    prompt: >-
      You settle billing problems for a shop. Look the order up first.
      Refund a duplicate charge, and nothing else. Reply in two sentences.
    tools: [look_up_order, refund]
    settings: {max_tokens: 500, parallel_tool_calls: false}
    max_turns: 5
  delivery:
    provider: main
    description: Where an order is, and when it arrives.
    prompt: You say where a shop's orders are. Look the order up first. Reply in two sentences.
    tools: [look_up_order]
    settings: {max_tokens: 500, parallel_tool_calls: false}
    max_turns: 5

workflows:
  support:
    pattern: supervisor
    agents:
      classifier: triage
      routes: {billing: billing, delivery: delivery}
    guardrails: [pii_redact]

contracts:
  support:
    sla: {cost_max_usd: 0.05}

observability:
  cost_budget: {daily_usd: 5}
