"""E-mail and IP addresses."""

import re
from collections.abc import Iterator
from ipaddress import IPv6Address

from stretto_patterns.guardrails.finders.context import label, words, words_before

# Latin, Greek and Cyrillic. Scripts that set no spaces would pull the whole sentence into the address.
_LETTER = "A-Za-z\u00c0-\u052f\u1e00-\u1eff"
_DOMAIN = re.compile(
    rf"@(?![1-4]x\.(?:png|jpe?g|gif|svg|webp))"  # logo@2x.png
    rf"(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}(?:xn--[a-z0-9-]{{2,59}}|[{_LETTER}]{{2,24}}+)"
)
# Matched on the reversed text before the @: searching forwards would try every letter of every word.
_MAILBOX_REVERSED = re.compile(rf"[{_LETTER}0-9_.%+'’-]*[{_LETTER}0-9]")
_MAX_DOMAIN = 255


def find_emails(text: str) -> Iterator[tuple[int, int]]:
    for domain in _DOMAIN.finditer(text):
        at, end = domain.span()
        mailbox = _MAILBOX_REVERSED.match(text[max(0, at - 64) : at][::-1])
        if mailbox and not (mailbox[0] == "tig" and text.startswith(":", end)):  # git@host:repo
            yield at - mailbox.end(), min(end, at + _MAX_DOMAIN)


_IPV4 = re.compile(
    r"[0-9](?<![A-Za-z0-9].)(?<![0-9]\..)[0-9]{0,2}+(?:\.[0-9]{1,3}+){3}(?![A-Za-z0-9]|\.[0-9])"
)
_NUMBERED = words(
    "version versions ver v release build firmware revision rev patch upgrade upgraded driver sdk section "
    "sections chapter clause paragraph article figure table appendix oid ec"
)
_VERSION_PREFIX = re.compile(r"(?:\w[=<>~]=|\w@v|(?:Chrome|Edg|Edge|OPR|Firefox|Safari)/|§ ?)\Z")
# Anchored on the first colon; the group before it is read backwards.
_IPV6_REST = re.compile(r":(?:[0-9A-Fa-f]{0,4}+:){1,7}[0-9A-Fa-f]{0,4}+(?![A-Za-z0-9_])")
_IPV6_FIRST = re.compile(r"(?<![A-Za-z0-9_])[0-9A-Fa-f]{1,4}\Z")


def find_ips(text: str) -> Iterator[tuple[int, int]]:
    """Loopback, 0.0.0.0 and netmasks are left alone: they are the same on every machine."""
    for match in _IPV4.finditer(text):
        start, octets = match.start(), [int(octet) for octet in match[0].split(".")]
        if (
            max(octets) <= 255
            and octets[0] not in (0, 127, 255)
            and not _VERSION_PREFIX.search(text, max(0, start - 8), start)
            and label(words_before(text, start)) not in _NUMBERED
        ):
            yield match.span()
    position = 0
    while rest := _IPV6_REST.search(text, position):
        position = rest.end()
        if rest[0].count(":") < 7 and "::" not in rest[0]:
            continue
        if first := _IPV6_FIRST.search(text, max(0, rest.start() - 4), rest.start()):
            address = first[0] + rest[0]
            if address.endswith(":") and not address.endswith("::"):
                address = address[:-1]
            if _is_ipv6(address):
                yield first.start(), first.start() + len(address)
        else:
            position = rest.start() + 1  # the colon of a label, as in "ip:2001:db8::1"


def _is_ipv6(address: str) -> bool:
    groups = [group for group in address.split(":") if group]
    # Rules out fingerprints (aa:bb:…), slices (x[1000::2]) and scoped names (Face::add).
    if max(map(len, groups)) < 3 or not any(map(str.isdigit, address)):
        return False
    if len(groups) < 3 and (len(groups[0]) < 4 or groups[0].isdigit()):
        return False
    try:
        IPv6Address(address)
    except ValueError:
        return False
    return True
