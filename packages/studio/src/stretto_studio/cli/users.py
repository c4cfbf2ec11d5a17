"""`stretto users`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stretto_studio.cli import options
from stretto_studio.cli.options import report

if TYPE_CHECKING:
    from stretto_studio.services.accounts.users import Users

Email = Annotated[str, typer.Argument(metavar="EMAIL")]

app = typer.Typer(help="Manage the server's accounts.", no_args_is_help=True)


@contextmanager
def _users(json: bool, home: Path | None) -> Iterator[Users]:
    from pydantic import ValidationError

    from stretto_protocols import ConfigError
    from stretto_studio.cli.terminal import session
    from stretto_studio.studio import Studio

    with session(json, home), Studio() as studio:
        try:
            yield studio.users
        except ValidationError as error:
            raise ConfigError("\n".join(f"{e['loc'][0]}: {e['msg']}." for e in error.errors())) from None


def _password() -> str:
    """Never an argument, which other users of the machine could read."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


@app.command()
def create(
    email: Email,
    admin: Annotated[bool, typer.Option("--admin", help="Let them manage the server.")] = False,
    oidc: Annotated[bool, typer.Option("--oidc", help="No password: they use OpenID Connect.")] = False,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Make an account. The password is asked for, or read from standard input."""
    from stretto_studio.services.access import OPERATOR
    from stretto_studio.services.accounts.models import NewUser

    with _users(json, home) as users:
        user = users.create(
            OPERATOR, NewUser(email=email, admin=admin, password=None if oidc else _password())
        )
        report(json, user.model_dump(mode="json"), f"Created {user.email}.")


@app.command("list")
def list_users(json: options.Json = False, home: options.Home = None) -> None:
    """List the accounts."""
    from stretto_studio.cli.terminal import show_table
    from stretto_studio.services.access import OPERATOR
    from stretto_studio.services.paging import everything

    with _users(json, home) as users:
        found = list(everything(lambda paging: users.list(OPERATOR, paging)))
        if json or not found:
            data = [user.model_dump(mode="json") for user in found]
            report(json, data, "There are no accounts. Make one with: stretto users create EMAIL")
        else:
            show_table(["EMAIL", "NAME"], [[u.email + " (admin)" * u.admin, u.name] for u in found])


@app.command()
def password(email: Email, json: options.Json = False, home: options.Home = None) -> None:
    """Set a new password, and sign the user out everywhere."""
    from stretto_studio.services.access import OPERATOR
    from stretto_studio.services.accounts.models import UserChange

    with _users(json, home) as users:
        user = users.change(OPERATOR, users.with_email(OPERATOR, email).id, UserChange(password=_password()))
        report(json, user.model_dump(mode="json"), f"Changed the password of {user.email}.")


@app.command()
def delete(email: Email, json: options.Json = False, home: options.Home = None) -> None:
    """Delete an account, and revoke the keys that it made."""
    from stretto_studio.services.access import OPERATOR

    with _users(json, home) as users:
        user = users.with_email(OPERATOR, email)
        users.delete(OPERATOR, user.id)
        report(json, user.model_dump(mode="json"), f"Deleted {user.email}.")
