api_version: stretto/v1
metadata: {name: team, version: 1.0.0}

providers:
  main: {model: "openai:gpt-5.4-mini"}

tools:
  library:
    mcp: {command: python, args: [library.py], approval: writes}
  notes:
    memory: {k: 5}

agents:
  costs:
    provider: main
    prompt: You research costs. Search the library, then list the figures, each with its [file].
    tools: [library]
    settings: {max_tokens: 500, parallel_tool_calls: false}
    max_turns: 5
  risks:
    provider: main
    prompt: You research risks. Search the library, then list what could go wrong, each with its [file].
    tools: [library]
    settings: {max_tokens: 500, parallel_tool_calls: false}
    max_turns: 5
  writer:
    provider: main
    prompt: >-
      You write a short brief from the researchers' findings, citing each [file].
      First recall what this person has told you about the subject before, and take it into account.
      If they now state a lasting fact, such as a budget or a deadline, remember it.
    tools: [notes]
    settings: {max_tokens: 500, parallel_tool_calls: false}
    max_turns: 5

workflows:
  brief:
    pattern: fan_out_fan_in
    agents: {agents: [costs, risks], aggregator: writer}
