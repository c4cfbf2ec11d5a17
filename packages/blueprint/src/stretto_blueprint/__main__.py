"""The `stretto-blueprint` program."""

from stretto_blueprint.cli.program import run_program


def main() -> None:
    run_program("stretto_blueprint.cli.commands", "stretto-blueprint")


if __name__ == "__main__":
    main()
