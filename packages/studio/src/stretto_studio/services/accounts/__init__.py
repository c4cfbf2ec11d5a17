"""Projects, people, sessions and keys."""
