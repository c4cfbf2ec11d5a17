"""What a model shows is drawn, and can neither run in the app nor reach another host."""

import json
import re
import select
import socket

import pytest
from playwright.sync_api import expect

BLUEPRINT = """\
metadata: {name: gallery}
providers:
  main: {model: gpt-4o-mini, max_retries: 0}
tools:
  ui:
    ui: {components: %s}
agents:
  guide: {prompt: Show things., provider: main, tools: [ui]}
workflows:
  gallery:
    pattern: pipeline
    agents: {stages: [guide]}
"""
PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAH0vhwAAACH5BAAAAAAALAAAAAABAAEAAAICRAEAOw=="
SALES = [{"quarter": "Q1", "sold": 42, "returned": 4}, {"quarter": "Q2", "sold": 57, "returned": 9}]
ENCODING = {"x": {"field": "quarter"}, "y": {"field": "twice", "type": "quantitative"}}
VEGA = {"mark": "bar", "transform": [{"calculate": "datum.sold * 2", "as": "twice"}], "encoding": ENCODING}
FIELDS = [
    {"name": "nights", "label": "Nights", "kind": "integer"},
    {"name": "room", "label": "Room", "kind": "select", "options": ["single", "double"]},
    {"name": "breakfast", "label": "Breakfast", "kind": "boolean"},
    {"name": "note", "label": "Note", "required": False},
]
ASKING = ("form", "input", "takeover_dialog")
EXAMPLES = {
    "plan": {"title": "Report", "steps": [{"title": "Gather"}, {"title": "Polish"}]},
    "chart": {"title": "Sales", "x": "quarter", "y": ["sold", "returned"], "rows": SALES},
    "table": {"title": "Figures", "columns": ["quarter", "sold"], "rows": SALES},
    "form": {"title": "Your trip", "fields": FIELDS, "submit_label": "Book"},
    "input": {"name": "guests", "label": "Guests", "kind": "number"},
    "takeover_dialog": {
        "title": "Signed in?",
        "message": "Sign in at the hotel.",
        "choices": ["Done", "Skip"],
    },
    "layout": {"direction": "horizontal", "children": ["badge", "button", "layout"]},
    "text": {"text": "Sales are"},
    "markdown": {"text": "A **bold** claim"},
    "image": {"url": PIXEL, "alt": "A dot"},
    "badge": {"text": "Draft", "tone": "warning"},
    "button": {"label": "Refresh", "action": "refresh_sales"},
    "json_viewer": {"title": "Source", "value": {"rows": 2}},
    "vega_chart": {"spec": VEGA | {"data": {"values": SALES}, "description": "Twice the sales"}},
    "mermaid": {"source": "flowchart LR\n  Order --> Warehouse --> Customer"},
    "latex": {"source": r"\sum_{n=1}^\infty \frac{1}{n^2} = \frac{\pi^2}{6}"},
    "sandboxed_html": {"html": "<h1>Receipt</h1>", "height": 90},
}


def showing(kind, data, tool="show_component"):
    return (tool, {"component_type": kind, "component_id": kind, "data": data})


def changing(kind, op, path, value=None):
    return [("update_component", {"component_id": kind, "op": op, "path": path, "value": value})]


@pytest.fixture
def api(serve, project):
    (project / "gallery.yaml").write_text(BLUEPRINT % json.dumps(list(EXAMPLES)))
    return serve("gallery.yaml")


@pytest.fixture
def chat(api, page, server):
    """`chat(*replies)` sends a message, to which the model gives those replies."""
    page.goto(f"/p/{api('GET /workflows')['items'][0]['project_id']}/simulate?mode=live")

    def send(*replies):
        server.script += replies
        page.get_by_label("Message", exact=True).fill("Show me")
        page.get_by_role("button", name="Send", exact=True).last.click()

    return send


@pytest.fixture
def elsewhere(page):
    """Another origin on loopback. `reached()` sees even a connection that sends nothing."""
    page.context.unroute_all()
    page.expected_errors += ["Content Security Policy", "sandboxed", "ERR_", "Connection-Allowlist"]
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))

        class Elsewhere:
            listener, udp_port = tcp, udp.getsockname()[1]
            url = f"http://127.0.0.1:{tcp.getsockname()[1]}"

            def reached(self):
                return bool(select.select([tcp, udp], [], [], 1.5)[0])

        yield Elsewhere()


def component(page, kind):
    return page.locator(f"[data-component={kind}]")


def scripts_of(page):
    return " ".join(page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)"))


def test_every_component_is_drawn_with_its_changes(page, chat, accessible):
    from stretto_toolkit import ComponentRegistry

    assert set(EXAMPLES) == set(ComponentRegistry().types)
    chat([showing("text", {"text": "Light"})], "First.")
    expect(page.get_by_text("First.").first).to_be_visible()
    expect(component(page, "text")).to_have_text("Light")
    assert not re.search("mermaid|vega|latex|katex", scripts_of(page), re.I)

    page.get_by_role("button", name="New chat").click()
    displays = [kind for kind in EXAMPLES if kind not in ASKING]
    chat(
        [showing(kind, EXAMPLES[kind]) for kind in displays],
        changing("text", "append", "data.text", " up."),
        changing("table", "append", "data.rows", {"quarter": "Q3", "sold": 63}),
        changing("plan", "replace", "data.steps.0.status", "done"),
        changing("plan", "remove", "data.steps.1"),
        changing("badge", "merge", "data", {"text": "Final"}),
        [("show_component", {"component_type": "badge", "component_id": "gone", "data": {"text": "Gone"}})],
        [("remove_component", {"component_id": "gone"})],
        "There you are.",
    )
    for _ in ("as it streams", "from the record"):
        expect(page.get_by_role("button", name="Copy the answer")).to_be_visible()
        for kind in displays:
            expect(component(page, kind)).to_be_visible()
        expect(component(page, "text")).to_have_text("Sales are up.")
        expect(component(page, "table").get_by_role("row").last).to_have_text("Q363")
        expect(component(page, "plan").get_by_role("listitem")).to_have_text(["Gatherdone"])
        expect(component(page, "layout").locator("[data-component]")).to_have_text(["Final", "Refresh"])
        expect(component(page, "markdown").locator("strong")).to_have_text("bold")
        expect(component(page, "latex").locator("math mfrac")).to_have_count(2)
        expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("Receipt")
        for name, drawn in {"Diagram": "Warehouse", "Twice the sales": "114", "A dot": "gif"}.items():
            image = page.get_by_role("img", name=name, exact=True)
            expect(image).to_have_attribute("src", re.compile(drawn))
            assert image.evaluate("(image) => image.decode().then(() => image.naturalWidth)") > 0
        component(page, "chart").get_by_role("img").press("End")
        expect(component(page, "chart")).to_contain_text("Q2sold57returned9")
        assert re.search("mermaid", scripts_of(page), re.I)
        accessible(page)
        page.reload()


def test_answers_and_actions_go_back(page, chat, server, accessible):
    asking = [[showing(kind, EXAMPLES[kind], "ask_user")] for kind in ASKING]
    chat(*asking, [showing("button", EXAMPLES["button"])], "Booked.")
    page.get_by_label("Nights").fill("2")
    page.get_by_label("Room").select_option("double")
    accessible(page)
    page.get_by_role("button", name="Book").click()
    page.get_by_label("Guests").fill("1.5")
    page.get_by_label("Guests").press("Enter")
    page.get_by_role("button", name="Skip").click()
    page.get_by_role("button", name="Refresh").click()
    expect(page.get_by_text("re: refresh_sales").first).to_be_visible()

    answers = [json.loads(request["messages"][-1]["content"])["answer"] for request in server.requests[1:4]]
    assert answers == [{"nights": 2, "room": "double", "breakfast": False}, 1.5, "Skip"]


def test_text_stays_text_and_nothing_loads_unasked(page, chat, elsewhere):
    url = elsewhere.url
    markup = f"<img src='{url}/a' onerror='window.ran = 1'><script>window.ran = 1</script>"
    prose = f"**Hi** {markup} ![chart]({url}/b) [link]({url}/c) [run](javascript:window.ran=1)"
    shown = {
        "text": {"text": markup},
        "markdown": {"text": prose},
        "table": {"rows": [{markup: markup}]},
        "image": {"url": f"{url}/photo.png", "alt": "A photo"},
        "vega_chart": {"spec": VEGA | {"data": {"url": f"{url}/rows.json"}}},
        "mermaid": {"source": f'flowchart LR\n  A@{{ img: "{url}/d" }} --> B["{markup}"]'},
        "latex": {"source": rf"\includegraphics{{{url}/e}} \href{{{url}}}{{x}}"},
    }
    picture = {"mark": "image", "data": {"values": [{"u": f"{url}/f"}]}, "encoding": {"url": {"field": "u"}}}
    marks = {"component_type": "vega_chart", "component_id": "marks", "data": {"spec": picture}}
    chat([*(showing(kind, data) for kind, data in shown.items()), ("show_component", marks)], prose)

    expect(page.get_by_role("button", name="Copy the answer")).to_be_visible()
    for kind in ("text", "markdown", "table"):
        expect(component(page, kind)).to_contain_text(markup)
    expect(component(page, "vega_chart").first).to_contain_text("is not loaded")
    expect(component(page, "latex").locator(".katex")).to_be_visible()
    expect(page.get_by_text("Drawing…")).to_have_count(0)
    page.get_by_role("link", name="link", exact=True).first.hover()
    assert not elsewhere.reached()
    assert page.evaluate("window.ran") is None
    assert page.locator("main :is(img[src^=http], script, [href^=javascript])").count() == 0

    page.get_by_role("button", name="Load from 127.0.0.1").click()
    expect(component(page, "image").locator("iframe")).to_be_visible()
    elsewhere.listener.settimeout(30)
    with elsewhere.listener.accept()[0] as connection:
        request = connection.recv(4096).decode().lower()
    assert request.startswith("get /photo.png ")
    assert "referer" not in request


def test_html_runs_without_an_origin_or_a_network(page, chat, elsewhere):
    url = elsewhere.url
    html = f"""
    <link rel=preconnect href={url}><link rel=stylesheet href={url}/a><img src={url}/b>
    <style>@font-face {{ font-family: x; src: url({url}/c) }} p {{ font-family: x }}</style>
    <iframe src={url}/d></iframe><p>Not run</p><a href={url}/e>Leave</a>
    <script>
      const refused = async (act) => {{ try {{ await act(); return false }} catch {{ return true }} }};
      const hint = Object.assign(document.createElement("link"), {{ rel: "preconnect", href: "{url}" }});
      document.head.append(hint);
      refused(async () => {{
        const iceServers = [{{ urls: "stun:127.0.0.1:{elsewhere.udp_port}" }}];
        const peer = new RTCPeerConnection({{ iceServers }});
        peer.createDataChannel("");
        await peer.setLocalDescription();
      }});
      const acts = [() => parent.document.title, () => document.cookie, () => localStorage.length,
                    () => fetch("/api/session"), () => fetch("{url}", {{ mode: "no-cors" }})];
      Promise.all(acts.map(refused))
        .then((all) => document.querySelector("p").textContent = [origin, ...all]);
    </script>"""
    chat([showing("sandboxed_html", {"html": html})], "Done.")
    frame = page.frame_locator("iframe")
    expect(frame.locator("p")).to_be_visible()
    assert not elsewhere.reached()
    expect(frame.locator("p")).to_have_text("Not run")

    page.get_by_role("button", name="Run scripts").click()
    expect(frame.locator("p")).to_have_text("null,true,true,true,true,true")
    assert not elsewhere.reached()
    frame.get_by_role("link").click()
    assert not elsewhere.reached()
