api_version: stretto/v1
metadata: {name: triage, version: 1.0.0}

providers:
  main: {model: "openai:gpt-5.4-mini"}

agents:
  sorter:
    provider: main
    # A first try: it names the queues, and does not say what belongs in each.
    prompt: "Which queue takes this message to a bike-hire firm: desk, ledger, workshop or patrol?"
    settings: {max_tokens: 200}

workflows:
  sort: {pattern: single, agents: {agent: sorter}}
