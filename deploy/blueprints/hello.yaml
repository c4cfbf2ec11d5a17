# The server and the workers see this folder as their working directory.
metadata: {name: hello}
providers:
  main: {model: gpt-4o-mini}
agents:
  greeter: {prompt: Answer in one sentence., provider: main}
workflows:
  hello:
    pattern: pipeline
    agents: {stages: [greeter]}
