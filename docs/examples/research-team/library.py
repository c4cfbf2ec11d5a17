"""An MCP server, over stdio, that searches the files in documents/."""

import re
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

DOCUMENTS = {path.name: path.read_text() for path in sorted(Path(__file__).parent.glob("documents/*.md"))}
server = MCPServer("library", log_level="WARNING")


def words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w{4,}", text.lower())}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def search(query: str) -> str:
    """Get the two documents that best match some keywords."""
    shared = {name: len(words(query) & words(text)) for name, text in DOCUMENTS.items()}
    best = [name for name in sorted(shared, key=shared.get, reverse=True)[:2] if shared[name]]
    return "\n".join(f"[{name}]\n{DOCUMENTS[name]}" for name in best) or "No match. Try other keywords."


if __name__ == "__main__":
    server.run()
