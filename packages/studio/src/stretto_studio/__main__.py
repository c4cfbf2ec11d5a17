"""The `stretto` program."""

from stretto_blueprint.cli.program import run_program


def main() -> None:
    run_program("stretto_studio.cli", "stretto")


if __name__ == "__main__":
    main()
