"""Settings for every test: no provider is reachable unless the test sets one up."""

import os
import sys

import pytest

PROVIDER_SUFFIXES = ("_API_KEY", "_BASE_URL", "_API_BASE", "_AUTH_TOKEN")
PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "OLLAMA_", "LANGFUSE_", "OTEL_", "STRETTO_MODEL")

for variable in list(os.environ):
    if variable.endswith(PROVIDER_SUFFIXES) or variable.startswith(PROVIDER_PREFIXES):
        del os.environ[variable]

# Many tests start a process that imports an SDK, which takes seconds if its bytecode may not be kept.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="pass --slow"))


@pytest.fixture(autouse=True)
def _private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("STRETTO_HOME", str(tmp_path / "stretto-home"))


@pytest.fixture
def live_url():
    """The root address of a server that speaks the OpenAI and Anthropic APIs."""
    url = os.environ.get("STRETTO_LIVE_URL")
    if url:
        return url.rstrip("/")
    if os.environ.get("STRETTO_LIVE_REQUIRED"):
        pytest.fail("STRETTO_LIVE_REQUIRED is set but STRETTO_LIVE_URL is not")
    pytest.skip("set STRETTO_LIVE_URL to run against a real model")


@pytest.fixture
def live_model_name():
    return os.environ.get("STRETTO_LIVE_MODEL", "smollm2")
