"""The HTTP face of the studio: the API, the web UI, and the gateway beside them."""
