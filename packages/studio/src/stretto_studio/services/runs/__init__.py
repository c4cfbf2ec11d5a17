"""Runs: starting, executing, following and answering them. Commands import parts, so this loads nothing."""
