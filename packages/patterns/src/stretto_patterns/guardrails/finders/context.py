"""Reads the words around a number, which often say more than its digits do."""

import re

# These patterns open with a character class and look behind afterwards, because `re` can then skip
# to the next candidate in C. The boundaries are ASCII: Chinese and Japanese set no space before a number.
NOT_INSIDE = r"(?<![A-Za-z0-9_].)(?<![0-9][.:-].)"
ENDS = r"(?![A-Za-z0-9_]|[.-][0-9])"

_WINDOW = 60
_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{4})(?<!phone)[.!?]\s|;")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLER = words(
    "a an the my our your his her their me us him them it its is was are s at on to of or and no nr num "
    "number numbers new old back please directly anytime ist est es de numéro número nummer numero"
)
IDENTIFIERS = words(
    "order orders invoice ticket case ref reference tracking serial sku part item model product id isbn "
    "issn doi account acct transaction txn confirmation booking policy claim po code pin otp zip postal "
    "postcode licence license passport patent version build timestamp batch lot imei"
)


def words_before(text: str, start: int) -> list[str]:
    """The last few words of the sentence before `start`, in lower case, nearest first."""
    window = _SENTENCE_END.split(text[max(0, start - _WINDOW) : start])[-1]
    return _WORD.findall(_CAMEL_HUMP.sub(" ", window).lower())[::-1]


def label(before: list[str]) -> str:
    """The word that names a number: `order` in "my order number is 123"."""
    return next((word for word in before if word not in _FILLER), "")


def cued(before: list[str], cues: frozenset[str]) -> bool:
    """Whether one of `cues` stands nearer to the number than any word for an identifier."""
    return next((word in cues for word in before if word in cues or word in IDENTIFIERS), False)


_ID_PREFIX = re.compile(
    rf"(?:\b(?i:{'|'.join(sorted(IDENTIFIERS))})(?i:[ _-]?(?:number|no\.?|id))?(?: is)?[ \"':=#]{{1,4}}"
    r"|\b(?!SSN|TEL|FAX|PH|MOB|CELL|PHONE)[A-Z]{2,5}-)\Z"
)


def is_identifier(text: str, start: int) -> bool:
    """Whether the number is directly introduced as something else: "order #…", "INV-…"."""
    return _ID_PREFIX.search(text, max(0, start - 30), start) is not None
