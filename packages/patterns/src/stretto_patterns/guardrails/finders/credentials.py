"""Keys, tokens and passwords: by their issuer's prefix, or by the name they are assigned to."""

import re
from collections.abc import Iterator

_TOKEN = r"[A-Za-z0-9_-]"
_RANDOM = rf"(?={_TOKEN}{{0,60}}?[A-Z0-9]){_TOKEN}{{20,}}"
# (prefix, rest). One pattern each, because `re` finds a literal prefix much faster than a choice of them.
_ISSUED = (
    ("sk-", rf"(?![a-z-]{{0,60}}[0-9]{{0,4}}(?!{_TOKEN})){_RANDOM}"),  # OpenAI, Anthropic, OpenRouter
    ("sk_", r"(?:live_|test_)[A-Za-z0-9]{16,}"),  # Stripe
    ("rk_", r"(?:live_|test_)[A-Za-z0-9]{16,}"),
    ("whsec_", r"[A-Za-z0-9+/=]{24,}"),
    ("gh", r"[pousr]_[A-Za-z0-9_]{30,}"),  # GitHub
    ("github_pat_", _RANDOM),
    ("glpat-", rf"{_RANDOM}(?:\.{_TOKEN}+)*+"),  # GitLab
    ("AKIA", r"[A-Z0-9]{16}\b"),  # AWS
    ("ASIA", r"[A-Z0-9]{16}\b"),
    ("AIza", rf"{_TOKEN}{{35,}}"),  # Google
    ("GOCSPX-", _RANDOM),
    ("ya29.", r"[A-Za-z0-9_.-]{30,}"),
    ("xox", r"[abeprs]-[0-9][A-Za-z0-9-]{10,}"),  # Slack
    ("xapp-", r"[0-9]-[A-Za-z0-9-]{10,}"),
    ("hooks.slack.com/services/", r"[A-Za-z0-9/]{24,}"),
    ("hf_", r"[A-Za-z0-9]{30,}"),  # Hugging Face
    ("gsk_", r"[A-Za-z0-9]{30,}"),  # Groq
    ("xai-", r"[A-Za-z0-9]{30,}"),
    ("npm_", r"[A-Za-z0-9]{30,}"),
    ("pypi-", rf"AgE{_TOKEN}{{30,}}"),
    ("SG.", rf"{_TOKEN}{{16,32}}\.{_TOKEN}{{16,}}"),  # SendGrid
    ("eyJ", rf"{_TOKEN}{{8,400}}+\.eyJ{_TOKEN}*+(?:\.{_TOKEN}+)?"),  # JSON Web Token
)
_KEYS = [
    re.compile(rf"{re.escape(prefix)}(?<![A-Za-z0-9].{{{len(prefix)}}}){rest}") for prefix, rest in _ISSUED
]
# A key that is cut off is masked to the end of the text. A header with no key after it is only a mention.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?=.{0,200}?[A-Za-z0-9+/]{16})"
    r".*?(?:-----END [A-Z ]{0,40}-----|\Z)",
    re.DOTALL,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}+:([^\s/\"]{1,200})@")
_SCHEME = re.compile(r"(?:[Bb]earer|Basic|Token) ([A-Za-z0-9._~+/-]{11,}[A-Za-z0-9_]=*)")
_NAME = (
    r"(?i:(?P<password>pass(?:word|wd|phrase)|pwd)|secret|token"
    r"|(?:api|access|secret|private|account|auth|signing|encryption)[ _-]?key)"
    r"[\\\"'*`]{0,3}+(?P<link> {0,8}+(?:=>|:=|[:=])\*{0,2} {0,8}+| is:? )"
)
_ASSIGNED = re.compile(
    rf"(?=[PpSsTtAaEe]){_NAME}(?:\\?(?P<quote>[\"'`])(?P<quoted>(?!(?P=quote))[^\n]{{4,200}}?)\\?(?P=quote)"
    r"|\\?[\"'`]?(?P<bare>[^\s\"'`,;\\]{4,}))"
)
_PLACEHOLDER = re.compile(
    r"[$<{%]|\[(?:REDACTED|secret)|[*x.•]+\Z|(?i:your[ _-]|(?:none|null|true|false|string|password)\Z)"
)
_CODE = re.compile(r"\(?[A-Za-z_][\w.]*+[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+[):]*\Z|[A-Za-z_]+[):]*\Z")
_NUMBER = re.compile(r"[0-9.]+(?:e[+-]?[0-9]+)?")
_HAS_DIGIT = re.compile(r"[0-9]").search
_MIXED_CASE = re.compile(r"(?:[a-z][A-Z].{0,20}?){3}").search
# What, at the end of a stream, may yet be followed by a secret that holds or follows white space.
OPENING = re.compile(rf"-----BEGIN|[Bb]earer |Basic |Token |{_NAME}")


def find_credentials(text: str) -> Iterator[tuple[int, int, str]]:
    for match in _PRIVATE_KEY.finditer(text):
        yield *match.span(), "private_key"
    for pattern in _KEYS:
        for match in pattern.finditer(text):
            yield *match.span(), "token"
    for match in _URL_PASSWORD.finditer(text):
        if not _PLACEHOLDER.match(match[1]):
            yield *match.span(1), "password"
    for match in _SCHEME.finditer(text):
        if _looks_random(match[1]):
            yield *match.span(1), "token"
    position = 0
    while found := _ASSIGNED.search(text, position):
        group = "quoted" if found["quoted"] else "bare"
        if _is_secret(found, found[group][:200]):
            start, position = found.span(group)
            yield (
                start,
                position - (found["link"].startswith(" is") and found[0].endswith(".")),
                ("password" if found["password"] else "token"),
            )
        else:  # another name may stand inside the value, as in a query string
            position = max(found.start(group), found.end() - 200)


def _looks_random(value: str) -> bool:
    head = value[:200]
    if len(head) < 12 or " " in head or _NUMBER.fullmatch(head) or _PLACEHOLDER.match(head):
        return False
    return bool(_HAS_DIGIT(head) or _MIXED_CASE(head))


def _is_secret(found: re.Match[str], value: str) -> bool:
    if _PLACEHOLDER.match(value):
        return False
    if found["quoted"]:
        return value == value.strip() and (bool(found["password"]) or _looks_random(value))
    if found["password"]:
        if found["link"].startswith(" is"):
            return _HAS_DIGIT(value) is not None
        if found["password"] == "PWD" and value.startswith("/"):  # the working directory
            return False
        is_environment = found["password"].isupper() and found["link"] == "="
        return is_environment or not _CODE.match(value.rstrip("."))
    return _looks_random(value) and not (_CODE.match(value) and not value.isalpha())
