"""What agents act through: MCP, sandboxes, generated tools and UI components."""
