"""Payment cards, IBANs and US social security numbers."""

import re
from collections.abc import Iterator

from stretto_patterns.guardrails.finders.context import (
    ENDS,
    NOT_INSIDE,
    cued,
    is_identifier,
    words,
    words_before,
)

# A lookahead holds the number, so a failed candidate does not hide one that starts at its next group.
_CARD = re.compile(
    rf"[0-9]{NOT_INSIDE}(?<!\+.)(?=("
    r"[0-9]{11,18}+"
    r"|[0-9]{3}(?P<gap> - |  |[ .-])"
    r"(?:[0-9]{6}(?P=gap)[0-9]{4,5}|[0-9]{4}(?P=gap)[0-9]{4}(?:(?P=gap)[0-9]{1,4}){0,2})"
    rf"){ENDS})"
)
_DIGITS = re.compile(r"[0-9]+")
_ISSUED = re.compile(
    r"4.{12}(?:...){0,2}"  # Visa
    r"|(?:5[0-8]|2[2-7]|35|6.|8[12]).{14}"  # Mastercard, Maestro, Mir, JCB, Discover, UnionPay, RuPay
    r"|3[47].{13}"  # American Express
    r"|3[0689].{12}"  # Diners Club
    r"|6[257].{17}"  # the long forms of UnionPay, Discover and Maestro
)
_CARD_CUES = words(
    "card cards cc ccn creditcard cardnumber credit debit pan visa mastercard amex maestro discover jcb "
    "diners unionpay karte kreditkarte kartennummer carte tarjeta carta cartão kaart"
)
_DOUBLED = str.maketrans("0123456789", "0246813579")


def _luhn(digits: str) -> bool:
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0


def find_cards(text: str) -> Iterator[tuple[int, int]]:
    """One number in ten passes the checksum, so it also takes an issuer's prefix or a word like "card"."""
    for match in _CARD.finditer(text):
        start, gap = match.start(), match["gap"] or ""
        groups = _DIGITS.findall(text, start, match.end(1))
        # An expiry date or a security code may follow as if it were one more group.
        for count in (4, 5, 3) if len(groups) > 3 else (len(groups),):
            digits = "".join(groups[:count])
            if count > len(groups) or len(digits) > 19 or not _luhn(digits) or not digits.strip("0"):
                continue
            if _ISSUED.fullmatch(digits) or (
                count == len(groups)
                and not text[max(0, start - len(gap) - 1) : start].removesuffix(gap).isdigit()
                and cued(words_before(text, start), _CARD_CUES)
            ):
                yield start, start + len(digits) + len(gap) * (count - 1)
                break


# From the IBAN registry (ISO 13616). A table, since the libraries that hold it are LGPL or very large.
_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTH = {code: length for length, codes in _IBAN_COUNTRIES.items() for code in codes.split()}
_IBAN_CHECK_DIGITS = re.compile(r"[0-9](?<=[A-Za-z]{2}.)(?<![A-Za-z0-9]...)[0-9](?=[ -]?[A-Za-z0-9]{3})")
_AS_DIGITS = str.maketrans({chr(ord("A") + n): str(10 + n) for n in range(26)} | {" ": "", "-": ""})


def find_ibans(text: str) -> Iterator[tuple[int, int]]:
    for match in _IBAN_CHECK_DIGITS.finditer(text):
        start = match.start() - 2
        if length := _IBAN_LENGTH.get(text[start : start + 2].upper()):
            account = re.compile(rf"(?:[ -]?[A-Za-z0-9]){{{length - 4}}}(?![A-Za-z0-9])")
            if found := account.match(text, start + 4):
                number = (found[0] + text[start : start + 4]).upper().translate(_AS_DIGITS)
                if int(number) % 97 == 1:
                    yield start, found.end()


_SSN = re.compile(rf"[0-9]{NOT_INSIDE}[0-9]{{2}}([ .-]?)([0-9]{{2}})\1([0-9]{{4}}){ENDS}")
_SSN_CUES = words("ssn ssns ss ssid social itin tin taxpayer")
# No social security number starts with 9; taxpayer numbers (ITINs) do, with these middle groups.
_ITIN_GROUPS = {*range(50, 66), *range(70, 89), 90, 91, 92, *range(94, 100)}


def find_ssns(text: str) -> Iterator[tuple[int, int]]:
    for match in _SSN.finditer(text):
        area, (gap, group, serial) = match[0][:3], match.groups()
        if area in ("000", "666") or group == "00" or serial == "0000":
            continue
        if area[0] == "9" and int(group) not in _ITIN_GROUPS:
            continue
        before = words_before(text, match.start())
        if gap == "-":
            # "Tax id" and "id" introduce real ones, so only an order, a part or the like rules it out.
            if "id" in before[:2] or not is_identifier(text, match.start()):
                yield match.span()
        elif cued([word for word in before if word != "id"], _SSN_CUES):
            yield match.span()
