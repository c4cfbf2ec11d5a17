api_version: stretto/v1
metadata: {name: desk}
agents:
  clerk: {prompt: Reply.} # a comment that drafts keep
workflows:
  reply: {pattern: single, agents: {agent: clerk}}
  pay:
    pattern: graph
    graph:
      nodes:
        paid: {tool: refund, arguments: {order: "{{ input }}"}}
tools:
  refund: {python: "shop.py:refund", approval: true}
