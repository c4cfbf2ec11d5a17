"""The studio without its server: blueprints, simulations, governance and traces, from Python."""
