"""Multi-agent systems as checked YAML files."""
