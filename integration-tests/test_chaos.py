"""A small round of tools/chaos/check.py."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parent.parent / "tools" / "chaos" / "check.py"


@pytest.mark.timeout(600)
def test_runs_finish_rightly_while_workers_are_killed_and_frozen(postgres_url, temporal_address, tmp_path):
    options = ["--runs=120", "--rate=8", "--takeover=5", "--patience=120", f"--logs={tmp_path}"]
    done = subprocess.run(
        [sys.executable, CHECK, postgres_url, temporal_address, *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert (report["runs"], report["payments"], report["faults"]) == (120, 80, [])
    assert report["calls_made_again"] or "waiting" in report["before_answers"], "no fault met a run"
