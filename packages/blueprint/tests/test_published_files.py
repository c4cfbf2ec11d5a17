"""The blueprints that pyagent publishes, unchanged, from the folder in STRETTO_BLUEPRINTS_DIR."""

import os
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from stretto_blueprint import (
    BlueprintDiffer,
    BlueprintRenderer,
    BlueprintTester,
    blueprint_json_schema,
    load_blueprint,
    plan_blueprint,
    validate_file,
)

FOLDER = os.environ.get("STRETTO_BLUEPRINTS_DIR")
pytestmark = pytest.mark.skipif(not FOLDER, reason="set STRETTO_BLUEPRINTS_DIR")
VALID = sorted(file for file in Path(FOLDER).glob("*.yaml") if "invalid" not in file.name) if FOLDER else []


def test_all_are_there_and_the_broken_one_is_refused():
    assert len(VALID) == 19
    messages = " ".join(issue.message for issue in validate_file(Path(FOLDER, "invalid_blueprint.yaml")))
    assert all(
        part in messages for part in ("'metadata' is missing", "nonexistent_pattern", "missing_agent_ref")
    )


@pytest.mark.parametrize("file", VALID, ids=lambda file: file.stem)
async def test_it_validates_and_simulates(file):
    spec = load_blueprint(file)
    Draft202012Validator(blueprint_json_schema()).validate(YAML(typ="safe").load(file))
    results = await BlueprintTester().test(spec)
    assert all(result.passed and "[simulated]" in result.output for result in results), results
    assert all(plan.least_calls for plan in plan_blueprint(spec, price=(1, 1), model="ollama:any"))
    assert BlueprintRenderer().to_markdown(spec)
    assert BlueprintDiffer().diff(spec, load_blueprint(file)) == []
