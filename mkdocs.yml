# Written by tools/generate_docs.py.
site_name: Stretto
extra: {generator: false}
theme:
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]
nav:
  - Start: index.md
  - Begin:
      - "Examples": examples.md
      - "Coming from LangGraph": from-langgraph.md
      - "Coming from pyagent": from-pyagent.md
      - "The command": cli.md
  - Build:
      - "Agents and tools": agents.md
      - "Patterns": patterns.md
      - "Graphs": graphs.md
      - "Your own pattern": custom-patterns.md
      - "Verdicts": verdicts.md
  - Survive:
      - "Resuming and approvals": resuming.md
      - "The journal": journal.md
      - "Budgets": budgets.md
      - "Guardrails": guardrails.md
      - "Recovery": recovery.md
  - Models:
      - "Providers": providers.md
      - "Fallback and limits": resilience.md
      - "Routing": routing.md
      - "The gateway": gateway.md
  - Remember:
      - "Context": context.md
      - "Memory": memory.md
      - "Compression": compression.md
  - Reach further:
      - "MCP": mcp.md
      - "Sandboxes": sandboxes.md
      - "Generated agents": generated-agents.md
      - "Generative UI": generative-ui.md
  - Improve:
      - "Testing": testing.md
      - "Tracing": tracing.md
      - "Evaluation": evaluation.md
      - "Optimization": optimization.md
  - Declare:
      - "Blueprints": blueprints.md
      - "Graphs in YAML": blueprint-graphs.md
      - "Checking blueprints": blueprint-checks.md
      - "Other engines": adapters.md
      - "Agent Units": agent-units.md
  - Studio:
      - "The web UI": studio.md
      - "The visual builder": builder.md
      - "The server": server.md
      - "Projects": projects.md
      - "Runs over HTTP": runs-api.md
      - "Evaluation over HTTP": evaluation-api.md
  - Operate:
      - "Deployment": deployment.md
      - "Security": security.md
      - "Limits": limits.md
      - "Stored formats": formats.md
  - Look inside:
      - "How a run works": architecture.md
      - "Where packages meet": integration.md
      - "Benchmarks": benchmarks.md
  - Reference:
      - "Commands": reference/commands.md
      - "HTTP routes": reference/routes.md
      - "patterns": reference/patterns.md
      - "providers": reference/providers.md
      - "trace": reference/trace.md
      - "compress": reference/compress.md
      - "context": reference/context.md
      - "router": reference/router.md
      - "toolkit": reference/toolkit.md
      - "optimization": reference/optimization.md
      - "blueprint": reference/blueprint.md
      - "studio": reference/studio.md
      - "protocols": reference/protocols.md
