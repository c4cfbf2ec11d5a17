"""Phone numbers: those whose form gives them away, and those that the words around them announce."""

import re
from collections.abc import Iterator, Sequence

import phonenumbers
from phonenumbers import PhoneNumber, ValidationResult

from stretto_patterns.guardrails.finders.context import (
    ENDS,
    NOT_INSIDE,
    cued,
    is_identifier,
    label,
    words,
    words_before,
)
from stretto_protocols import ConfigError

_GAP = r"(?: ?[-/] ?|[ .])"
_GROUP = rf"(?:{_GAP}?\([0-9]{{1,5}}\){_GAP}?|{_GAP})[0-9]{{1,12}}+"
_EXTENSION = r"(?: ?(?i:x|ext\.?|extension) ?[0-9]{1,6}+)?"

_INTERNATIONAL = re.compile(
    rf"[+0]{NOT_INSIDE}(?:(?<=\+) ?|0|11[ -])([1-9][0-9]{{0,14}}+\)?[0-9]{{0,12}}+(?:{_GROUP}){{0,7}})"
    r"(?![A-Za-wyz0-9_])"
)
_NORTH_AMERICAN = re.compile(
    rf"[(0-9]{NOT_INSIDE}(?:(?:(?<=1)|(?<=0)01)[ .-]?[(0-9])?"
    r"(?:(?<=\()[0-9]{3}\)[ -]?[0-9]{3}[ .-]?|(?<!\()[0-9]{2}(?:[ -][0-9]{3}-|\.[0-9]{3}\.))"
    rf"[0-9]{{4}}{_EXTENSION}{ENDS}"
)
# Most other countries write a 0, or brackets, before the area code.
_NATIONAL = re.compile(
    rf"[(0]{NOT_INSIDE}(?:(?<=\()[0-9]{{2,5}}\) ?|(?<=0)(?<![0-9] .)[1-9][0-9]{{0,3}}{_GAP})"
    rf"[0-9]{{2,8}}+(?:([ .-])[0-9]{{2,6}}+(?:\1[0-9]{{2,4}}+){{0,2}})?{_EXTENSION}{ENDS}(?!:[0-9])"
)
_ANY = re.compile(
    rf"[+(0-9]{NOT_INSIDE}(?<![$€£¥].)(?=[0-9 ()./-]{{6}})"
    rf"([0-9]{{0,15}}+\)?[0-9]{{0,12}}+(?:{_GROUP}){{0,8}}+)(?<=[0-9]){_EXTENSION}"
)
_DIGITS = re.compile(r"[0-9]+")
_REGISTRAR_FORM = re.compile(r"(?:1|[2-9][0-9]{1,2})\.[0-9]{9,10}")  # +1.4155552671, as in WHOIS
_WITH_EXTENSION = re.compile(_EXTENSION)

_YEAR, _DAY = r"(?:19|20)[0-9]{2}", r"[0-3]?[0-9]"
_OTHER_NUMBER = re.compile(
    rf"{_YEAR}([ ./-]){_DAY}\1{_DAY}\b|{_DAY}([./-]){_DAY}\2(?:{_YEAR}\b|[0-9]{{2}}(?: |\Z))"  # dates
    rf"|\(?{_YEAR}(?:\)|{_GAP}{_YEAR}\Z)|[0-9]+00 ?- ?[0-9]+00\Z"  # years and round ranges
    r"|\+?[0-9]+\.[0-9]+(?:[ -]|\Z)|[1-9][0-9]{0,2}(?:[ .][0-9]{3})*[ .]000\Z"  # amounts
    r"|[0-9]{3}-[0-9]{2}-[0-9]{4}\Z|[0-9]{5}-[0-9]{4}\Z|97[89]-[0-9]-"  # SSN, ZIP+4, ISBN
    r"|(?:(?:1?[0-9]{1,2}|2[0-5][0-9])(?:\.|\Z)){4}\Z"  # IP address
    r"|[0-9](?: [0-9]){2}"  # a list
)
_OTHER_FOLLOWS = re.compile(
    r"[A-Za-z0-9_%]|[.:-][0-9]"
    r"| ?(?:[$€£]|(?i:usd|eur|gbp|dollars|euros|bytes|ms|ns|seconds|times|units|users|tokens|rows)\b)"
    r"| (?:[A-Z][\w.]{0,15} ){0,2}(?:Street|St|Avenue|Ave|Road|Rd|Drive|Lane|Boulevard|[Rr]ue)\b"
)
_CUES = words(
    "phone phones telephone tel ph mobile mob cell cellphone fax landline hotline helpline whatsapp sms "
    "call calls called calling callback dial dialed dialled ring text texts texted message messages "
    "voicemail answering reach reached reachable contact contacted msisdn phonenumber telefon "
    "telefonnummer handy rufnummer téléphone tél portable appelez teléfono móvil celular llame llámame "
    "telefone telefono cellulare telefoon mobiel телефон тел"
)
# Too common to count anywhere but as the label of an entry: "Office: 555 0100", "555 0100 (home)".
_PLACES = "office|home|work|desk|direct"
_LABEL_BEFORE = re.compile(
    rf"(?:\b(?i:{_PLACES}|[tmpf])(?: (?i:number|no\.?))?(?::| is)|电话|手机|電話).?\s?\Z"
)
_LABEL_AFTER = re.compile(rf" ?[(-]? ?(?i:{_PLACES}|mobile|cell|fax|phone)\b(?! ?[A-Za-z:])")
# Programs call things and log messages, so these words do not vouch for a bare run of digits from afar.
_NOUNS_OF_CODE = words("calls called message messages text texts reached callback")


class PhoneFinder:
    def __init__(self, regions: Sequence[str]) -> None:
        for region in regions:
            if region not in phonenumbers.SUPPORTED_REGIONS:
                raise ConfigError(f"Unknown region {region!r}. Use ISO country codes, such as 'GB' or 'IN'.")
        self._codes = [phonenumbers.country_code_for_region(region) for region in regions]

    def __call__(self, text: str) -> Iterator[tuple[int, int]]:
        evident = dict(_international(text))
        for match in _NORTH_AMERICAN.finditer(text):
            if not is_identifier(text, match.start()):
                evident[match.start()] = max(match.end(), evident.get(match.start(), 0))
        for match in _NATIONAL.finditer(text):
            if (
                9 <= len(_digits(match[0].lower().partition("x")[0])) <= 12
                and not _OTHER_NUMBER.match(match[0])
                and not is_identifier(text, match.start())
            ):
                evident.setdefault(*match.span())
        yield from evident.items()
        for match in _ANY.finditer(text):
            start, end = match.span()
            if evident.keys().isdisjoint(range(start, end)) and self._is_announced(text, match):
                yield start + (text[start] == "(" and ")" not in match[0]), end

    def _is_announced(self, text: str, match: re.Match[str]) -> bool:
        start, end = match.span()
        number = text[start : match.end(1)]
        digits = _digits(number)
        if not 7 <= len(digits) <= 15 or _OTHER_FOLLOWS.match(text, end):
            return False
        if _OTHER_NUMBER.match(number if ")" in number else number.lstrip("(")):
            return False
        before, bare = words_before(text, start), number == digits
        name = label(before)
        if name in _CUES and not (bare and name in _NOUNS_OF_CODE and before[0] == name):
            return True
        if is_identifier(text, start):
            return False
        if _LABEL_AFTER.match(text, end) or _LABEL_BEFORE.search(text, max(0, start - 20), start):
            return True
        is_cued = cued(before, _CUES - _NOUNS_OF_CODE if bare else _CUES)
        if bare:  # only a cue, or a national prefix at full length, sets it apart from an id
            return (is_cued or (digits[0] == "0" and len(digits) == 11)) and self._is_local(digits)
        return is_cued or (_is_grouped_like_a_phone(number) and self._is_local(digits))

    def _is_local(self, digits: str) -> bool:
        """Whether the number is in use in one of the regions."""
        return any(phonenumbers.is_valid_number(PhoneNumber(code, int(digits))) for code in self._codes)


def _digits(number: str) -> str:
    return "".join(_DIGITS.findall(number))


def _is_grouped_like_a_phone(number: str) -> bool:
    sizes = [len(group) for group in _DIGITS.findall(number)]
    return sizes in ([3, 3, 4], [3, 3, 3], [4, 4], [5, 5], [3, 4, 4], [3, 2, 2, 2])


def _international(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := _INTERNATIONAL.search(text, position):
        start, position = match.start(), match.start() + 1
        plus = text[start] == "+"
        if not plus and (match[1].isdigit() or is_identifier(text, start)):
            continue  # a number padded with zeros
        if _OTHER_NUMBER.match(match[1]) and not _REGISTRAR_FORM.fullmatch(match[1]):
            continue
        if end := _dialable_end(text, *match.span(1), must_exist=not plus or text[start + 1] == " "):
            extension = _WITH_EXTENSION.match(text, end)
            position = extension.end() if extension else end
            yield start - (text[start - 1 : start] == "(" and ")" in match[1][:4]), position


def _dialable_end(text: str, start: int, end: int, must_exist: bool) -> int | None:
    """Where a number that opens with its country code ends. Groups after it may be something else."""
    digits, readings = "", []
    for group in _DIGITS.finditer(text, start, end):
        digits += group[0]
        if 7 <= len(digits) <= 16:
            readings.append((digits, group.end()))
    size = next((n for n in (1, 2, 3) if int(digits[:n]) in phonenumbers.COUNTRY_CODE_TO_REGION_CODE), 0)
    possible = []
    for reading, last in reversed(readings if size and not digits.startswith("00", size) else []):
        # A 0 after the country code is dropped in "+44 (0)20" and kept in Italy, so both are tried.
        for keeps_zero in (False, True) if reading[size] == "0" else (False,):
            number = PhoneNumber(int(reading[:size]), int(reading[size:]), italian_leading_zero=keeps_zero)
            if phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE:
                possible.append((number, last))
    if len(possible) > 1 or must_exist:
        valid = [reading for reading in possible if phonenumbers.is_valid_number(reading[0])]
        possible = valid if valid or must_exist else possible
    return possible[0][1] if possible else None
