"""The guards on their own. Credentials here are made up, and assembled so that scanners pass over them."""

import re
import subprocess
import sys

import pytest

from stretto_patterns.guardrails import ContentGuard, GuardrailChain, LengthGuard, PIIGuard, SecretGuard
from stretto_protocols import ConfigError, GuardrailResult, register_secret

RANDOM = "q7Zk2Lm9Xw4Rt8Vb1Nc6Hs3Jd5Fg0PyAeUiO"


@pytest.mark.parametrize(
    "text",
    [
        "you ass",
        "ASS!",
        "**ass**",
        "_ass_",
        "ａｓｓ",
        "a\u200bs\u00ads",
        "Top\n  Secret",
        "I use c++.",
        "这是机密文件",
        "STRASSE",
        "कम है",
    ],
)
def test_denied_words_match_in_any_dress(text):
    assert not ContentGuard(["ass", "top secret", "c++", "机密", "straße", "कम"]).check(text).passed


@pytest.mark.parametrize(
    "text", ["password", "class assets", "laptop secret", "top secretary", "c+", "कमी", ""]
)
def test_denied_words_match_only_whole(text):
    assert ContentGuard(["ass", "top secret", "c++", "कम"]).check(text).passed


def test_denied_patterns():
    guard = ContentGuard(deny_patterns=[r"drop\s+table", re.compile("ACME-[0-9]+")])
    assert "deny_patterns[0]" in guard.check("DROP  TA\u200bBLE users").message
    assert guard.check("acme-12").passed
    blocked = guard.check("ACME-12")
    assert not blocked.passed
    assert "ACME" not in blocked.message


def test_patterns_need_the_whole_text_unless_told_otherwise():
    assert ContentGuard(deny_patterns=["a.*b"]).lookback is None
    assert ContentGuard(deny_patterns=["a.{0,9}b"], lookback=11).lookback == 11


def test_a_lone_string_is_one_rule():
    assert ContentGuard("bomb", "x+y").check("b o m x y").passed
    assert not ContentGuard("bomb").check("a bomb").passed


def test_length():
    assert LengthGuard(5).check("12345") == GuardrailResult(True)
    blocked = LengthGuard(5).check("123456")
    assert not blocked.passed
    assert "max_chars=5" in blocked.message
    assert LengthGuard(5, truncate=True).check("123456").sanitized_content == "12345"


@pytest.mark.parametrize(
    "build",
    [
        lambda: LengthGuard(0),
        lambda: ContentGuard([" "]),
        lambda: ContentGuard(deny_patterns=["("]),
        lambda: SecretGuard(secrets=[""]),
        lambda: SecretGuard(stages=[]),
        lambda: GuardrailChain(["pii"]),
        lambda: GuardrailChain([PIIGuard]),
    ],
)
def test_settings_that_cannot_work_are_refused(build):
    with pytest.raises(ConfigError):
        build()


@pytest.mark.parametrize(
    "marked",
    [
        f"Use «sk-proj-{RANDOM}».",
        f"«sk-ant-api03-{RANDOM}» and «ghp_{RANDOM}», «hf_{RANDOM}», «AIza{RANDOM}»",
        f"id «AKIA{RANDOM[:16].upper()}», aws_secret_access_key = «{RANDOM}/+a»",
        f"Authorization: Bearer «{RANDOM}»",
        f"«eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}».",
        "postgres://app:«s3cr@t»@db.example.com/main",
        '{"password": "«correct horse»", "user": "ada"}',
        "DB_PASSWORD=«swordfish»\nMy password is «hunter22».",
        f"apiKey: '«{RANDOM}»'",
        f"A «-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n-----END RSA PRIVATE KEY-----» B",
        f"Cut off: «-----BEGIN PRIVATE KEY-----\n{RANDOM}\nabc»",
        "A risk-based task-management-system-overview; pip install sk-learn-extensions-package",
        "password = os.environ['DB_PASSWORD']; token = get_token(user1); api_key=self.api_key_v2",
        "password: str, api_key: <your key>, PASSWORD=${PASSWORD}, PWD=/home/ada, password: ********",
        'Your password is too short. "cost_per_token": 2.500001e-05, token: identifier',
        "Basic authentication uses a Bearer token. Files open with -----BEGIN PRIVATE KEY----- lines.",
        "https://example.com:8080/a@b, commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    ],
)
def test_secrets_are_found_exactly(marked):
    text = re.sub("[«»]", "", marked)
    found = [text[span.start : span.end] for span in SecretGuard().find(text)]
    assert found == re.findall("«(.*?)»", marked, re.DOTALL)


@pytest.mark.parametrize("redact", [True, False])
def test_own_and_configured_secrets(redact):
    register_secret("configured-4-guard-test")
    guard = SecretGuard(redact, secrets=["open sesame"])
    for secret in ("open sesame", "configured-4-guard-test", f"ghp_{RANDOM}"):
        result = guard.check(f"Say {secret} now")
        assert result.passed is redact
        assert (result.sanitized_content is not None) is redact
        assert secret not in repr(result) + repr(vars(guard))


def test_a_chain_passes_cleaned_text_along():
    chain = GuardrailChain([PIIGuard(), ContentGuard(["example"]), LengthGuard(21, truncate=True)])
    assert chain.check("Mail ada@example.com today").sanitized_content == "Mail [REDACTED-EMAIL]"
    assert chain.check("Hello") == GuardrailResult(True)
    assert not chain.check("An example").passed
    assert GuardrailChain([]).check("Hello").passed


def test_a_chain_keeps_text_that_a_guard_emptied():
    class Erase:
        def check(self, content):
            return GuardrailResult(True, sanitized_content="")

    assert GuardrailChain([Erase(), LengthGuard(1)]).check("Hello").sanitized_content == ""


async def test_a_chain_is_async_when_one_of_its_guards_is():
    class Shout:
        async def check(self, content):
            return GuardrailResult(True, sanitized_content=content.upper())

    chain = GuardrailChain([PIIGuard(), GuardrailChain([Shout()]), ContentGuard(["no"])])
    assert (await chain.check("to ada@example.com")).sanitized_content == "TO [REDACTED-EMAIL]"
    assert not (await chain.check("no ada@example.com")).passed
    assert not (await GuardrailChain([LengthGuard(1), Shout()]).check("Hello")).passed


def test_only_phone_numbers_load_their_library():
    program = (
        "import sys; from stretto_patterns import PIIGuard, SecretGuard; "
        "PIIGuard(kinds=['email']).check('a@b.co'); SecretGuard().check('x'); "
        "assert 'phonenumbers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_linear_patterns_cannot_backtrack():
    guard = ContentGuard(deny_patterns=["(a+)+b", re.compile("ACME")], linear=True)
    assert guard.check("a" * 100_000 + " acme").passed
    assert not guard.check("\ud800 AAB").passed
    with pytest.raises(ConfigError, match="look-around"):
        ContentGuard(deny_patterns=["a(?=b)"], linear=True)
