"""`@pytest.mark.recorded`: a test's model and tool calls are made once, and played back from then on.

Every pytest run in the environment loads this, so it imports the rest only for a marked test.
"""

from __future__ import annotations

import re
from collections.abc import Generator
from pathlib import Path
from zlib import crc32

import pytest

_RECORDED = pytest.StashKey[list[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("stretto").addoption(
        "--stretto-record",
        choices=("new", "all", "none"),
        help="which tests marked 'recorded' call real models and tools: those with no recording yet (the "
        "default), all, or none (the default where CI is set)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_RECORDED] = []
    config.addinivalue_line(
        "markers",
        "recorded(path=None, real_tools=False, steps=(), redact=None): record the test's Stretto model "
        "and tool calls once, then play them back offline",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    marker = item.get_closest_marker("recorded")
    if marker is None:
        return (yield)
    from stretto_trace.recording import Recording, RecordingError

    options = dict(marker.kwargs)
    given = marker.args[0] if marker.args else options.pop("path", None)
    path = item.path.parent / (given or Path("recordings", item.path.stem, _file_name(item)))
    try:
        with Recording(path, item.config.getoption("stretto_record"), **options) as recording:
            result = yield
    except RecordingError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    if recording.is_recording:
        item.config.stash[_RECORDED].append(path)
    return result


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    for path in config.stash[_RECORDED]:
        terminalreporter.write_line(f"stretto: recorded {path}")


def _file_name(item: pytest.Item) -> str:
    """Parameters can be any text, and a file system may not tell their cases apart."""
    name = item.nodeid.partition("::")[2]
    plain = re.sub(r"[^\w.-]+", "-", name.replace("::", "."), flags=re.ASCII).strip("-")[:100]
    if plain == name.replace("::", "."):
        return f"{plain}.json"
    return f"{plain}-{crc32(name.encode('utf-8', 'replace')):08x}.json"
