import json
import sys

import pytest

from stretto_blueprint import BlueprintError, load_blueprint_from_str


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture
def spec_of(tmp_path):
    """A spec with the agents a to d and a workflow `main`, and whatever else is given."""

    def make(main=None, **sections):
        agents = {name: {"prompt": f"You are {name}."} for name in "abcd"} | sections.pop("agents", {})
        workflows = {"main": main or {"pattern": "single", "agents": {"agent": "a"}}}
        workflows |= sections.pop("workflows", {})
        data = {"metadata": {"name": "test"}, "agents": agents, "workflows": workflows, **sections}
        return load_blueprint_from_str(json.dumps(data, indent=1), "json", folder=tmp_path)

    return make


@pytest.fixture
def refusal():
    def issues(function, *args, **kwargs):
        with pytest.raises(BlueprintError) as caught:
            function(*args, **kwargs)
        return str(caught.value)

    return issues
