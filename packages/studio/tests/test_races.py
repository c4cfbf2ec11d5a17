"""Requests that arrive together lose nobody's work."""

from concurrent.futures import ThreadPoolExecutor

from .world import signed_in


def together(*requests):
    """The sorted statuses of (client, route, body)."""

    def send(client, route, body=None):
        method, path = route.split()
        return client.request(method, f"/api{path}", json=body).status_code

    with ThreadPoolExecutor(len(requests)) as pool:
        return sorted(pool.map(lambda request: send(*request), requests))


def test_of_saves_that_read_one_revision_only_one_wins_and_additions_all_stay(database, serve):
    api = serve()
    path = f"/workflows/{api('POST /workflows', {'name': 'flow'})['id']}"
    draft = api(f"GET {path}/draft")
    edits = [
        {"yaml": draft["yaml"].replace("briefly", f"in {n}"), "revision": draft["revision"]} for n in range(6)
    ]
    assert together(*((api, f"PUT {path}/draft", each) for each in edits)) == [200] + [409] * 5
    assert together(*[(api, f"POST {path}/versions", {})] * 4) == [200] * 4
    assert [each["number"] for each in api(f"GET {path}/versions")["items"]] == [2, 1]

    assert together(*((api, "POST /agents", {"name": f"added_{n}"}) for n in range(6))) == [201] * 6
    assert api("GET /projects/default/export")["yaml"].count("added_") == 6
    dataset = f"/datasets/{api('POST /datasets', {'name': 'cases'})['id']}"
    together(*((api, f"POST {dataset}/cases", {"cases": [{"input": f"case {n}"}]}) for n in range(6)))
    assert api(f"GET {dataset}")["cases"] == len(api(f"GET {dataset}/cases")["items"]) == 6
    assert together(*[(api, "POST /v1/harness/bundles/extraction/install")] * 4) == [200] * 4
    assert len(api("GET /datasets")["items"]) == 2


def test_two_owners_cannot_both_leave(database, serve):
    api = serve()
    (one, one_id), (other, other_id) = (signed_in(api, f"{name}@example.test") for name in ("one", "other"))
    members = f"/projects/{one('POST /projects', {'name': 'desk'})['id']}/members"
    one(f"POST {members}", {"email": "other@example.test", "role": "owner"})
    assert together((one, f"DELETE {members}/{one_id}"), (other, f"DELETE {members}/{other_id}")) == [
        204,
        409,
    ]
