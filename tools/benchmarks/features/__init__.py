"""Each feature through each interface, for interfaces.py. A method sets up, and times one `with` block."""
