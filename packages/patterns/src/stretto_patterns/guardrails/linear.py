"""Regular expressions that take time in proportion to the text, whoever wrote them."""

from collections.abc import Callable
from functools import lru_cache

from stretto_protocols import ConfigError


@lru_cache(maxsize=256)
def linear_search(pattern: str) -> Callable[[str], bool]:
    """What tells whether a text has a match. Raises a `ConfigError` for what needs backtracking."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        validator = SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except (SchemaError, UnicodeError) as error:
        raise ConfigError(str(error).rpartition("error: ")[2].rstrip(".") + ".") from None
    # Half a surrogate pair would otherwise count as no match.
    return lambda text: validator.isinstance_python(text.encode(errors="replace").decode())
