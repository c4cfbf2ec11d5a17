"""The Model Context Protocol: client, server and discovery."""
