"""Generated requests, valid and not, get no 500 and only the responses that the document describes.

STRETTO_FUZZ_EXAMPLES and STRETTO_FUZZ_SEED make a longer or another run.
"""

import json
import os
import random
import re
from collections import Counter

import pytest

from .world import PLAIN, build, fill, operations, templates

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3_600)]

EXAMPLES = int(os.environ.get("STRETTO_FUZZ_EXAMPLES", "10"))
SEED = int(os.environ.get("STRETTO_FUZZ_SEED", "0"))
#: These never end.
STREAMS = {"follow_runs", "follow_run"}


def mixed(generated, valid, chance):
    """The valid request, with some of the generated values in it."""
    if not (isinstance(generated, dict) and isinstance(valid, dict)):
        return generated
    return valid | {name: value for name, value in generated.items() if chance.random() < 0.4}


def test_no_request_makes_the_server_fail(database, serve, server):
    import requests
    import schemathesis
    from hypothesis import HealthCheck, Phase, given, seed, settings
    from schemathesis.core.failures import FailureGroup
    from schemathesis.specs.openapi import checks

    admin = serve()
    _, ids = build(admin, server, "fuzz")
    # The gateway's routes, those that write a client's settings among them, are not in this document.
    document = admin("GET /openapi.json")
    schema = schemathesis.openapi.from_dict(document)
    wanted = [
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    chance, failures, reached = random.Random(SEED), {}, Counter()

    def try_out(name, method, path, valid):
        modes = schemathesis.GenerationMode
        operation = schema[path][method]

        def check(case):
            if chance.random() < 0.8:
                request = chance.choice(valid)
                found = re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path), request["url"]).groupdict()
                kept = {
                    key: value for key, value in found.items() if key not in PLAIN or chance.random() < 0.7
                }
                case.path_parameters = (case.path_parameters or {}) | kept
                case.query = mixed(case.query or {}, request["params"], chance)
                case.body = mixed(case.body, request["json"], chance)
            if "wait" in (case.query or {}):
                case.query["wait"] = chance.choice([0.01, -1, "nan"])  # a run may stay queued
            where = {"base_url": str(admin.base_url), "session": session, "allow_redirects": False}
            response = case.call(**where, timeout=120)
            if len(response.request.url) > 65_535:
                return  # uvicorn refuses it before the API sees it
            reached[name] += response.status_code < 300
            sent = f"{case.path_parameters} {case.query} {case.body!r:.2000}"
            if response.status_code >= 500:
                failures.setdefault(name, f"{response.status_code} for {sent}")
            try:
                case.validate_response(response, checks=wanted)
            except FailureGroup as group:
                failures.setdefault(name, f"{group.exceptions[0]!s:.500} for {sent}")

        takes_input = operation.body or operation.query or operation.path_parameters
        strategy = operation.as_strategy(modes.POSITIVE)
        strategy |= operation.as_strategy(modes.NEGATIVE) if takes_input else strategy
        limits = settings(
            max_examples=EXAMPLES,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        seed(SEED)(limits(given(strategy)(check)))()

    # Deletions come last, and that of the project last of all.
    turns = sorted(operations(document), key=lambda each: (each[1] == "DELETE", each[0] == "delete_project"))
    with requests.Session() as session:
        session.trust_env, session.headers["authorization"] = False, admin.headers["authorization"]
        for name, method, path, operation in turns:
            if name not in STREAMS:
                try_out(name, method, path, [fill(each, ids) for each in templates(name, path, operation)])
    assert not failures, json.dumps(failures, indent=1)
    # It got past the 404s and the 422s.
    assert sum(map(bool, reached.values())) > 0.7 * len(turns), reached
