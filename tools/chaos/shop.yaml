metadata: {name: shop}
providers:
  main: {model: "openai-chat:gpt-4o-mini"}
tools:
  look_up: {python: shop_tools.py:look_up, idempotent: true}
  pay: {python: shop_tools.py:pay}
agents:
  clerk: {prompt: Settle the order., provider: main, tools: [look_up, pay]}
workflows:
  settle:
    pattern: pipeline
    agents: {stages: [clerk]}
