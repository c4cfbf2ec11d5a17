import hashlib
import json
import random
import stat
import struct
import sys
import zipfile
from pathlib import Path

import pytest

from stretto_blueprint import (
    BlueprintError,
    PackagingError,
    UnitLimits,
    load_blueprint,
    open_unit,
    package_blueprint,
    run_unit,
    unpack_unit,
    verify_unit,
)
from stretto_patterns import MockLLM, ToolCall

FIXTURE = Path(__file__).parent / "fixtures" / "desk-1.0.0.agentunit.zip"

BLUEPRINT = """\
metadata: {name: desk}
package: {name: desk, version: 1.0.0, runtime: stretto}
tools:
  greet: {python: "tools.py:greet"}
agents:
  clerk: {prompt: "Greet ${WHOM:-everyone}.", tools: [greet]}
workflows:
  main: {pattern: single, agents: {agent: clerk}}
"""
FILES = {
    "desk.yaml": BLUEPRINT,
    "tools.py": "import json\n\ndef greet() -> str:\n    from desk_lib.words import WORD\n    return WORD\n",
    "desk_lib/__init__.py": "",
    "desk_lib/words.py": "from . import deep\nWORD = deep.WORD\n",
    "desk_lib/deep.py": "WORD = 'hello'\n",
    "unused.py": "",
    "data/a.csv": "1",
    "data/.env": "KEY=1",
}


@pytest.fixture
def build(tmp_path):
    def make(changes=None, out="dist", **options):
        for name, text in (FILES | (changes or {})).items():
            (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "src" / name).write_bytes(text.encode())
        file = tmp_path / "src" / "desk.yaml"
        spec = load_blueprint(file, allow_unset=True)
        return package_blueprint(spec, file.read_bytes().decode(), file.name, tmp_path / out, **options)

    return make


def members_of(archive):
    with zipfile.ZipFile(archive) as unit:
        return {name: unit.read(name) for name in unit.namelist()}


@pytest.fixture
def altered(tmp_path):
    """The fixture with members added, replaced or (by `None`) removed. `listed` keeps the digests right."""

    def make(changes, listed=True, method=zipfile.ZIP_DEFLATED, **fields):
        members = members_of(FIXTURE)
        manifest = json.loads(members["unit.json"]) | fields
        for name, content in changes.items() if listed else ():
            digest = hashlib.sha256(content).hexdigest()
            if name == "desk.yaml":
                manifest["spec_sha256"] = digest
            else:
                manifest["files"][getattr(name, "filename", name)] = digest
        with zipfile.ZipFile(tmp_path / "altered.zip", "w", method) as unit:
            for name, content in (members | {"unit.json": json.dumps(manifest)} | changes).items():
                if content is not None:
                    unit.writestr(name, content)
        return tmp_path / "altered.zip"

    return make


async def greeting(archive):
    llm = MockLLM([ToolCall("greet"), "done"])
    said = []
    respond = llm.respond
    llm.respond = lambda request, emit: said.append(request.messages[-1].content) or respond(request, emit)
    assert (await run_unit(archive, "main", "go", model=llm)).output == "done"
    return said[-1]


def test_a_unit_holds_what_its_tools_import_and_no_more(build, monkeypatch):
    monkeypatch.setenv("WHOM", "a private name")
    archive = build(include=["data/*"])
    assert archive.name == "desk-1.0.0.agentunit.zip"
    assert members_of(archive).keys() == {"unit.json", *FILES} - {"unused.py", "data/.env"}
    assert members_of(archive)["desk.yaml"] == BLUEPRINT.encode()
    assert verify_unit(archive).spec_sha256 == hashlib.sha256(BLUEPRINT.encode()).hexdigest()
    assert build(out="again", include=["data/*"]).read_bytes() == archive.read_bytes()


async def test_two_versions_each_run_their_own_code(build):
    path = list(sys.path)
    assert await greeting(FIXTURE) == "hello"
    newer = build({"desk_lib/deep.py": "WORD = 'welcome'\n"})
    assert await greeting(newer) == "welcome"
    assert sys.path == path
    with open_unit(FIXTURE) as unit:
        assert await greeting(FIXTURE) == "hello"
        assert unit.blueprint.exists()
        with pytest.raises(PackagingError, match="also has the module 'desk_lib'"):
            await greeting(newer)
    assert not unit.blueprint.exists()


def test_packaging_and_verifying_import_nothing(build, tmp_path):
    archive = build({"tools.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    unpack_unit(archive, tmp_path / "out").load()
    assert not (tmp_path / "ran").exists()
    with pytest.raises(PackagingError, match="not an empty folder"):
        unpack_unit(archive, tmp_path / "out")


def test_pyagents_runtimes_and_archives(build, tmp_path, caplog):
    text = "\ufeff" + BLUEPRINT.replace("stretto", "simple_loop").replace('python: "tools.py:greet"', "")
    members = members_of(build({"desk.yaml": text.replace("\n", "\r\n")}))
    manifest = json.loads(members["unit.json"])
    assert manifest["runtime"] == "stretto"
    assert "'simple_loop' is pyagent's" in caplog.text
    del manifest["files"]
    with zipfile.ZipFile(tmp_path / "theirs.zip", "w") as unit:
        unit.writestr("desk.yaml", members["desk.yaml"])
        unit.writestr("unit.json", json.dumps(manifest | {"runtime": "simple_loop"}))
    assert verify_unit(tmp_path / "theirs.zip").runtime == "simple_loop"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("package:", "# package:", "Add a 'package' section"),
        ("runtime: stretto", "runtime: langraph", "Did you mean 'langgraph'"),
        ("version: 1.0.0", "version: 1/../../x", "cannot name a file"),
        ("tools.py", "../outside.py", "outside the blueprint's folder"),
        ("tools.py", "link.py", "outside the blueprint's folder"),
        ("tools.py", "absent.py", "which is not in"),
        ("tools.py", "${CODE}.py", "cannot hold a variable"),
    ],
)
def test_what_cannot_be_packaged(build, tmp_path, old, new, message):
    (tmp_path / "src").mkdir()
    (tmp_path / "outside.py").write_text("")
    (tmp_path / "src" / "link.py").symlink_to(tmp_path / "outside.py")
    with pytest.raises(PackagingError, match=message):
        build({"desk.yaml": BLUEPRINT.replace(old, new)})
    assert not (tmp_path / "dist").exists()


@pytest.mark.parametrize(
    "name",
    [
        "../x.py",
        "a/../../x.py",
        "{tmp}/x.py",
        "..\\x.py",
        "C:x.py",
        "NUL.txt",
        "TOOLS.py",
        "tools.py/x",
        "a./x",
    ],
)
def test_a_path_that_could_escape_or_overwrite_is_refused(altered, tmp_path, name):
    with pytest.raises(PackagingError, match=r"not a plain path|would land on"):
        unpack_unit(altered({name.format(tmp=tmp_path): b""}), tmp_path / "a" / "b")
    assert [path.name for path in tmp_path.iterdir()] == ["altered.zip"]


def test_a_link_is_refused(altered):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(PackagingError, match="is a link"):
        verify_unit(altered({link: b".."}))


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"tools.py": b"changed"}, {"listed": False}, "has changed"),
        ({"tools.py": None}, {"listed": False}, "is missing"),
        ({"extra.py": b""}, {"listed": False}, "holds one blueprint"),
        ({"unit.json": b"[" * 100_000}, {"listed": False}, "no readable unit.json"),
        ({}, {"unit_schema_version": "2.0"}, "Upgrade Stretto"),
        ({}, {"runtime": "crewai"}, "disagree about the runtime"),
        ({}, {"method": zipfile.ZIP_BZIP2}, "stored or deflated"),
        ({"desk.yaml": BLUEPRINT.replace("tools.py", "../x.py").encode()}, {}, "not in the unit"),
    ],
)
def test_a_unit_that_is_not_what_it_says(altered, changes, options, message):
    with pytest.raises(PackagingError, match=message):
        verify_unit(altered(changes, **options))


def test_bombs_are_refused(altered):
    limits = UnitLimits(max_bytes=100_000, max_files=10)
    for count in (10, 200):
        with pytest.raises(PackagingError, match="max_files=10"):
            verify_unit(altered({str(number): b"" for number in range(count)}), limits=limits)
    bomb = altered({"zeros": bytes(5_000_000)})
    with pytest.raises(PackagingError, match="max_bytes=100000"):
        verify_unit(bomb, limits=limits)
    bomb.write_bytes(bomb.read_bytes().replace(struct.pack("<I", 5_000_000), struct.pack("<I", 5)))
    with pytest.raises(PackagingError, match="Bad CRC"):
        verify_unit(bomb, limits=limits)


def test_a_damaged_archive_is_refused_or_unchanged(tmp_path):
    rng, original, damaged = random.Random(1), FIXTURE.read_bytes(), tmp_path / "damaged.zip"
    expected, refused = verify_unit(FIXTURE), 0
    for _ in range(300):
        content = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            content[rng.randrange(len(content))] = rng.randrange(256)
        damaged.write_bytes(content)
        try:
            assert verify_unit(damaged) == expected
        except (PackagingError, BlueprintError):
            refused += 1
    assert refused > 200
