"""What PIIGuard finds, and what it leaves alone. The examples are model-labelled."""

import json
import random
import re

import phonenumbers
import pytest

from stretto_patterns.guardrails import PIIGuard
from stretto_protocols import ConfigError

GUARD = PIIGuard()

# «» marks exactly what must be found.
FOUND = {
    "email": [
        "Write to «ada@example.com».",
        "<«first.o'neil+tag@mail.example.co.uk»>, '«b@example.org»'",
        "mailto:«jürgen@bücher.example»?subject=hi",
        "请发到«li@example.cn»谢谢",
        "**«4155552671@sms.example.com»**",
    ],
    "phone": [
        "«(415) 555-2671», «415-555-2671», «415.555.2671», «1-800-555-0199» or «415 555 2671»",
        "«555-123-4567» «555-987-6543»",
        "On 2024-01-05 «415-555-2671 ext. 12» rang",
        "«020 7946 0958», «07911 123456», «07911123456», «(0161) 496 0000»",
        "«+44 (0)20 7946 0958» and «+447911123456» and «(+44) 20 7946 0958»",
        "Try «+44 20 7946 0958» 2 times",
        "«0044 20 7946 0958»; «+1.4155552671»; «+91 98765 43210»; «+39 06 6988 4857»",
        "«06 12 34 56 78» / «030/12345678» / «(11) 91234-5678» / «090-1234-5678»",
        "Call me on «9123 4567» or «555-0100».",
        '{"phoneNumber": "«4155552671»", "order": "4155552671"}',
        "Tel. «612 345 678»\nOffice: «555 0100»\n«555 0101» (home)",
        "«415\u2011555\u20112671» and «+44\u202f20\u202f7946\u202f0958» and «０９０－１２３４－５６７８»",
        "电话：«13812345678»",
        "Ada,«415-555-2671»,London",
    ],
    "ssn": [
        "«123-45-6789»",
        "Tax ID: «912-70-1234»",
        "My social security number is «536 22 1234», SSN «536221234»",
    ],
    "credit_card": [
        "«4111 1111 1111 1111», «5555-5555-5555-4444», «6011111111111117»",
        "«3782 822463 10005» or «378282246310005» or «3056 930902 5904»",
        "«4111 1111 1111 1111» 123",
        "«4111 1111 1111 1111» 12/29",
        "In 2024 «4111 1111 1111 1111» was used",
        "«4111111111111111» «5555555555554444»",
        "Maestro card «675964982648»",
    ],
    "iban": [
        "«GB82 WEST 1234 5698 7654 32» then",
        "«de89370400440532013000».",
        "«BE68 5390 0754 7034» from «FR14 2004 1010 0505 0001 3M02 606»",
    ],
    "ip": [
        "from «192.168.1.20»:8080 and «8.8.8.8».",
        "http://«203.0.113.9»/path, range «10.0.0.1»-«10.0.0.9»",
        "[«2001:db8::1»]:443, «fe80::1»%eth0, ip:«2001:db8:0:0:0:8a2e:370:7334»: refused",
    ],
}
ORDINARY = [
    "Order 123456789 shipped at 1700000000, or 1700000000000 in milliseconds.",
    "Call me about order 123456789, invoice no. 415-555-2671 or INV-123-45-6789.",
    "Call us before 2024-01-05, on 05.01.2024 10:30, or 05/01/2024 1030.",
    "The call took 1700000000 ns; tool calls: 12345678; message 4155552671 was queued.",
    "The phone sold 1 200 000 units in 2019-2023 for $1234567 (+12.3456789%).",
    "2024-01-05T10:30:00+01:00 INFO pid=1234567 took 0.4111111111111111 s",
    "Version 1.2.3.4, v2.0.0.1, pkg==4.8.0.76, Chrome/120.0.0.0, section 3.2.1.4, 1.3.6.1.4.1",
    "Bind 127.0.0.1 or 0.0.0.0 or ::1, mask 255.255.255.0; 999.1.1.1 is nothing.",
    "items[1000::2], Face::add, std::vector, 12:30:45, 00:1a:2b:3c:4d:5e",
    "550e8400-e29b-41d4-a716-446655440000 and 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "ISBN 978-0-306-40615-7 or 0-306-40615-2, ZIP 02134-1234",
    "git@example.com:team/repo.git, logo@2x.png, react@18.2.0, @decorator.name",
    "card 4111 1111 1111 1112, IBAN GB82 WEST 1234 5698 7654 33, 0000 0000 0000 0000",
    "000-12-3456, 666-12-3456, 123-00-4567, 900-12-3456",
    "Call at 3747 3911 Fourth Avenue; scores 10 20 30 40 50 60; 4155552671",
]


@pytest.mark.parametrize(("kind", "marked"), [(kind, text) for kind in FOUND for text in FOUND[kind]])
def test_finds_exactly_the_marked_text(kind, marked):
    text = re.sub("[«»]", "", marked)
    found = [(span.kind, text[span.start : span.end]) for span in GUARD.find(text)]
    assert found == [(kind, value) for value in re.findall("«(.*?)»", marked)]


@pytest.mark.parametrize("text", ORDINARY)
def test_leaves_ordinary_text_alone(text):
    assert [text[span.start : span.end] for span in GUARD.find(text)] == []


def test_finds_a_mobile_number_of_every_country():
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        if number := phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE):
            for form in (phonenumbers.PhoneNumberFormat.E164, phonenumbers.PhoneNumberFormat.INTERNATIONAL):
                text = f"Ada, {phonenumbers.format_number(number, form)}."
                assert GUARD.check(text).sanitized_content == "Ada, [REDACTED-PHONE].", text


def test_random_ids_and_times_are_not_personal_data():
    rng = random.Random(1)
    for _ in range(500):
        text = (
            f"Order {rng.randrange(10**8, 10**9)}, ticket #{rng.randrange(10**9, 10**10)} at "
            f"{rng.randrange(10**9, 2 * 10**9)} ({rng.randrange(10**12, 2 * 10**12)}), "
            f"{rng.getrandbits(128):x}, {rng.uniform(-180, 180)}"
        )
        assert GUARD.find(text) == [], text


def test_any_text_gives_ordered_spans_and_no_error():
    rng = random.Random(2)
    pieces = [
        *"0000123456789  ()+-./:@x",
        "+44 ",
        "+0",
        "00",
        "call ",
        "GB82",
        "a.co",
        "::",
        "٣",
        "²",
        "4111 ",
    ]
    for _ in range(4000):
        text = "".join(rng.choices(pieces, k=rng.randrange(40)))
        position = 0
        for span in GUARD.find(text):
            assert position <= span.start < span.end <= len(text), text
            position = span.end


def test_redacts_and_names_only_the_kinds():
    result = GUARD.check("ada@example.com, 415-555-2671")
    assert result.passed
    assert result.sanitized_content == "[REDACTED-EMAIL], [REDACTED-PHONE]"
    assert result.message == "Redacted personal data (email, phone)."
    assert GUARD.check("Nothing here.").sanitized_content is None


def test_blocks_without_repeating_the_data():
    result = PIIGuard(redact=False).check("ada@example.com")
    assert not result.passed
    assert "email" in result.message
    assert "ada" not in repr(result)


def test_json_stays_valid_and_escapes_hide_nothing():
    text = json.dumps({"note": "Ada\n415-555-2671\tada@example.com"})
    assert json.loads(GUARD.check(text).sanitized_content) == {
        "note": "Ada\n[REDACTED-PHONE]\t[REDACTED-EMAIL]"
    }


def test_kinds_and_regions():
    text = "ada@example.com, call 192.168.10.20 or 123-45-6789; 98765 43210"
    assert [span.kind for span in PIIGuard(kinds="email").find(text)] == ["email"]
    assert PIIGuard(kinds=["phone"]).find(text[:-13]) == []
    assert GUARD.find("Ravi, 98765 43210") == []
    assert PIIGuard(regions=["in"]).find("Ravi, 98765 43210") == [(6, 17, "phone")]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"kinds": ["emails"]}, "Did you mean 'email'"),
        ({"kinds": []}, "at least one"),
        ({"regions": ["UK"]}, "'GB'"),
        ({"stages": ["ouput"]}, "Did you mean 'output'"),
    ],
)
def test_refuses_options_that_would_guard_nothing(options, advice):
    with pytest.raises(ConfigError, match=advice):
        PIIGuard(**options)
