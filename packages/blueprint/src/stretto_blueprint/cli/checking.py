"""The commands that check a blueprint."""

from __future__ import annotations

from stretto_blueprint.cli import options


def validate(file: options.File, json: options.Json = False) -> None:
    """Report every error and warning in a blueprint. Nothing that it names is imported."""
    from stretto_blueprint import BlueprintValidator, load_blueprint
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        issues = BlueprintValidator().validate(load_blueprint(file))
        if json:
            return terminal.show_json({"status": "valid", "issues": issues})
        for issue in issues:
            terminal.say(str(issue))
        terminal.show(f"{file} is valid.")
