"""The Flask sample, on the threaded server that `flask run` uses."""
import os
import signal

# A container's first process ignores a signal that it has no handler for. This comes before the slow imports.
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))

import logging

from flask import Flask, Response, send_file
from werkzeug.serving import BaseWSGIServer, make_server


def server(address: str, port: int, content_path: str) -> BaseWSGIServer:
    app = Flask(__name__)

    @app.route("/healthz")
    def health() -> Response:
        return Response("ok\n", mimetype="text/plain")

    @app.route("/content")
    def content() -> Response:
        return send_file(content_path, mimetype="application/octet-stream", conditional=True)

    # No line per request, as in the other samples.
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    return make_server(address, port, app, threaded=True)


if __name__ == "__main__":
    everywhere = "::" if ":" in os.environ.get("EDGETIDE_ADDRESS", "") else "0.0.0.0"
    server(everywhere, int(os.environ.get("EDGETIDE_PORT") or 80), "/www/content").serve_forever()
