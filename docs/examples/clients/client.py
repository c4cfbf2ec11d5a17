"""Runs a workflow through the generated Python client: python client.py URL WORKFLOW INPUT"""

import os
import sys

from stretto_client import AuthenticatedClient
from stretto_client.api.runs import get_run, start_run
from stretto_client.models import ErrorBody, NewRun

url, workflow, task = sys.argv[1:]
with AuthenticatedClient(url, os.environ["STRETTO_API_KEY"], raise_on_unexpected_status=True) as client:
    started = start_run.sync(client=client, body=NewRun(workflow=workflow, input_=task))
    if isinstance(started, ErrorBody):
        sys.exit(started.error.message)
    while (run := get_run.sync(started.id, client=client, wait=30)).status in ("queued", "running"):
        pass
    print(run.status, run.output)
