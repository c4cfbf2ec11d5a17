"""Password hashes (Argon2id), and the limit on guessing them."""

from __future__ import annotations

import hashlib
import math
import threading
from functools import cache
from ipaddress import IPv6Address, IPv6Network
from time import time

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from stretto_studio.services.errors import ThrottledError
from stretto_studio.storage.accounts import sign_in_attempts as attempts
from stretto_studio.storage.database import Database

_WINDOW_SECONDS = 15 * 60
_HASHER = PasswordHasher()
#: Each hash takes 64 MB.
_HASHING = threading.Semaphore(2)


def hash_password(password: str) -> str:
    with _HASHING:
        return _HASHER.hash(password)


@cache
def _decoy() -> str:
    return hash_password("no account has this password")


def matches(password: str, stored: str | None) -> bool:
    """Takes as long with no hash as with one, so that timing does not tell who has an account."""
    against = stored or _decoy()
    try:
        with _HASHING:
            return _HASHER.verify(against, password) and stored is not None
    except VerificationError:
        return False


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64 of addresses."""
    try:
        ip = IPv6Address(address)
    except ValueError:
        return address
    return str(ip.ipv4_mapped or IPv6Network((int(ip), 64), strict=False))


class Throttle:
    """Counts an attempt before it is checked, so that guesses sent together are counted too."""

    def __init__(self, database: Database, email: str, address: str) -> None:
        self._database, address = database, _network(address)
        # One address cannot use up an account's attempts, and so lock its owner out.
        limits = {f"{email} from {address}": 10, f"from {address}": 100, email: 50}
        self._limits = {hashlib.sha256(name.encode()).hexdigest(): most for name, most in limits.items()}

    def count(self) -> None:
        now = time()
        with self._database.write() as connection:
            connection.execute(attempts.delete().where(attempts.c.expires < now))
        with self._database.write() as connection:
            for subject, most in self._limits.items():
                first = {"subject": subject, "attempts": 1, "expires": now + _WINDOW_SECONDS}
                counting = (
                    self._database.upsert(attempts)
                    .values(first)
                    .on_conflict_do_update(
                        index_elements=["subject"], set_={"attempts": attempts.c.attempts + 1}
                    )
                )
                row = connection.execute(counting.returning(attempts)).one()
                if row.attempts > most:
                    wait = math.ceil(row.expires - now)
                    message = f"Too many wrong passwords. Try again in {math.ceil(wait / 60)} minutes."
                    raise ThrottledError(message, wait)

    def forgive(self) -> None:
        """The attempt was right."""
        with self._database.write() as connection:
            for subject in self._limits:
                mine = attempts.update().where(attempts.c.subject == subject)
                connection.execute(mine.values(attempts=attempts.c.attempts - 1))
