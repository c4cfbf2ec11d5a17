"""Takes events to the console, a file or a tracing backend."""
