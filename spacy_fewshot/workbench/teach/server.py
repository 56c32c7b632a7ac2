"""Serving the page on loopback, to nobody but the page."""

import secrets
from typing import Any

from ...errors import FewshotError
from .api import Api

try:
    import flask
    import waitress
    from werkzeug.exceptions import HTTPException
except ImportError as error:
    raise FewshotError(
        'teach needs its extra. In a clone of spacy-fewshot, run: pip install ".[teach]"'
    ) from error

HOST = "127.0.0.1"
MOST_BYTES = 64 * 2**20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Not left to the system, where Windows may call a script plain text.
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def make_app(api: Api, token: str) -> flask.Flask:
    """Every address starts with the token, which only the user's terminal has seen."""
    app = flask.Flask(__name__, static_folder=None)
    app.json.sort_keys = False  # type: ignore[attr-defined]

    @app.before_request
    def guard() -> None:
        request = flask.request
        host, port = request.headers.get("Host"), request.environ["SERVER_PORT"]
        ending = "" if port == "80" else f":{port}"
        if not (
            host in (f"{HOST}{ending}", f"localhost{ending}")
            and request.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(request.path.split("/")[1].encode(), token.encode())
        ):
            flask.abort(403, "Open the address that the teach command printed when it started.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    @app.get(f"/{token}/")
    @app.get(f"/{token}/<name>")
    def page(name: str = "index.html") -> flask.Response:
        return flask.send_from_directory("page", name, mimetype=TYPES.get(name.split(".")[-1]))

    @app.post(f"/{token}/api/<action>")
    def act(action: str) -> Any:
        if action.startswith("_") or not hasattr(api, action):
            flask.abort(404)
        return getattr(api, action)(**flask.request.get_json())

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> Any:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code
        if isinstance(error, FewshotError | OSError):
            return {"error": str(error)}, 400
        app.logger.exception("A request failed.")
        return {"error": f"That failed: {error!r}"}, 500

    return app


def listen(api: Api, port: int = 0) -> tuple[Any, str]:
    """A server that is ready to `run`, and the page's address. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    try:
        server: Any = waitress.create_server(
            make_app(api, token), host=HOST, port=port, threads=12, max_request_body_size=MOST_BYTES
        )
    except OSError as error:
        raise FewshotError(f"Port {port} cannot be used ({error}). Choose another.") from error
    return server, f"http://{HOST}:{server.effective_port}/{token}/"
