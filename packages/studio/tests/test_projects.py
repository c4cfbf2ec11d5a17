def test_projects_are_created_changed_paged_and_deleted(database, serve):
    api = serve()
    made = [api("POST /projects", {"name": f" p{n} "}, 201) for n in range(5)]
    assert (made[0]["name"], made[0]["role"], made[0]["file"]) == ("p0", "owner", None)
    names, cursor = [], {}
    while cursor is not None:
        page = api("GET /projects", limit=2, **cursor)
        names += [project["name"] for project in page["items"]]
        cursor = page["next"] and {"cursor": page["next"]}
    assert names == ["p4", "p3", "p2", "p1", "p0", "Default"]

    path = f"/projects/{made[0]['id']}"
    assert api(f"PATCH {path}", {"description": "Refunds"})["description"] == "Refunds"
    key = api.member(made[0]["id"])
    api(f"DELETE {path}")
    api(f"GET {path}", status=404)
    key("GET /projects", status=401)
    api("DELETE /projects/default", status=409)


def test_what_cannot_be_stored_or_read_is_refused_with_its_cause(database, serve):
    api = serve()
    assert "NUL" in api("POST /projects", {"name": "a\0b"}, 422)["error"]["message"]
    assert api("POST /projects", {"nam": "a"}, 422)["error"]["issues"][1]["path"] == "nam"
    assert "cursor" in api("GET /projects", status=422, cursor="bm8")["error"]["message"]
    for body, cause in [
        (b'{"name": "\\ud800"}', "surrogate"),
        (b'{"name": ' + b"[" * 500 + b"]" * 500 + b"}", "max_json_depth"),
        (b"{", "not valid JSON"),
    ]:
        assert cause in api.post("/api/projects", content=body).json()["error"]["message"]
