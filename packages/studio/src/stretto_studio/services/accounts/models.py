"""What the account services take and give."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from stretto_studio.services.models import Description, Input, Name, Output, Role

Email = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, to_lower=True, max_length=254, pattern=r"^\s*[^@\s]+@[^@\s]+\s*$"
    ),
]
Password = Annotated[str, StringConstraints(min_length=12, max_length=1_000)]


class NewProject(Input):
    name: Name
    description: Description = ""


class ProjectChange(Input):
    name: Name | None = None
    description: Description | None = None


class Project(Output):
    id: str
    name: str
    description: str
    file: str | None = Field(
        description="The name of the served file that it mirrors. Edit that, or a duplicate."
    )
    role: Role = Field(description="The caller's.")
    created: datetime


class NewUser(Input):
    email: Email
    name: Name | None = None
    password: Password | None = Field(
        default=None, description="Leave it out for someone who uses OpenID Connect."
    )
    admin: bool = False


class UserChange(Input):
    name: Name | None = None
    password: Password | None = None
    current_password: str | None = Field(
        default=None, max_length=1_000, description="Needed to change your own."
    )
    admin: bool | None = None


class User(Output):
    id: str
    email: str
    name: str
    admin: bool
    has_password: bool
    created: datetime


class NewMember(Input):
    email: Email
    role: Role = "editor"


class MemberChange(Input):
    role: Role


class Member(Output):
    user_id: str
    email: str
    name: str
    role: Role
    created: datetime


class Credentials(Input):
    """An email address and a password, or a key."""

    email: Email | None = None
    password: str | None = Field(default=None, max_length=1_000)
    token: str | None = Field(default=None, max_length=1_000)


class SignedIn(Output):
    id: str | None = Field(description="Null for a key.")
    name: str
    admin: bool


class Session(Output):
    user: SignedIn | None
    methods: list[Literal["token", "password", "oidc"]] = Field(description="For oidc, open /api/oidc/start.")


class NewKey(Input):
    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,59}$")]
    project: str | None = Field(
        None, description="The project that it may use. Without one, only the gateway."
    )
    role: Role = "editor"
    models: list[Name] | None = Field(
        default=None,
        max_length=100,
        description="Patterns of the gateway's models. Only an admin can give any.",
    )
    daily_usd: float | None = Field(default=None, ge=0)
    daily_tokens: int | None = Field(default=None, ge=0, le=10**15)
    requests_per_minute: int | None = Field(default=None, ge=1, le=10**9)
    admin: bool = False


class Spend(Output):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class Key(Output):
    id: str
    name: str
    project: str | None
    role: Role | None
    models: list[str]
    daily_usd: float | None
    daily_tokens: int | None
    requests_per_minute: int | None
    admin: bool
    created: datetime | None
    today: Spend
    total: Spend
    by_model: dict[str, Spend]


class CreatedKey(Key):
    secret: str = Field(description="Shown only this once.")
