"""Documents for the UI's sandboxed frames. Each has a policy of its own, and no origin."""

from __future__ import annotations

from starlette.responses import HTMLResponse

_SEALED = (
    "sandbox allow-scripts; default-src 'none'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'self'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)

# The page that holds the frame posts the content, so none of it is ever in an address.
_HTML = """<!doctype html><title>HTML</title><script>
addEventListener("message", (event) => {
  if (event.source !== parent) return;
  document.open();
  document.write(event.data);
  document.close();
});
</script>"""

_IMAGE = """<!doctype html><title>Image</title>
<body style="margin: 0; font: 13px system-ui; color: #555">
<img alt="The image could not be loaded." style="max-width: 100%; max-height: 100vh; display: block">
<script>
addEventListener("message", (event) => {
  if (event.source === parent) document.images[0].src = event.data;
});
</script>"""

_FRAMES = {
    "/frames/html": (
        _HTML,
        "img-src data: blob:; font-src data:; media-src data: blob:",
        # A content security policy does not cover WebRTC, preconnect or DNS prefetch. This does.
        {"connection-allowlist": "(response-origin); webrtc=block", "x-dns-prefetch-control": "off"},
    ),
    # For an image on another host, once a person has asked to see it.
    "/frames/image": (_IMAGE, "img-src http: https:", {"referrer-policy": "no-referrer"}),
}


def frame_at(path: str) -> HTMLResponse | None:
    if path not in _FRAMES:
        return None
    document, sources, headers = _FRAMES[path]
    return HTMLResponse(document, headers={"content-security-policy": f"{_SEALED}; {sources}", **headers})
