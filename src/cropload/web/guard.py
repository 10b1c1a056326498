"""Who may talk to the app, and what its pages may do."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


@dataclass(frozen=True)
class Guard:
    """Middleware that refuses other hosts, other sites' pages and, if there is a token, strangers.

    Attributes:
        host: what the server listens on.
    """

    app: ASGIApp
    host: str
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, is_page = request.headers.get("host", ""), request.scope["path"] == "/"
        if not self._is_ours(host):
            return _refusal(421, "Open the address that `cropload serve` printed.", is_page)
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
        # A link from another site may open the first page, which holds no data and changes nothing.
        if origin not in (None, f"http://{host}") or not (is_page or site in ("same-origin", "none")):
            return _refusal(403, "Other web sites cannot use cropload.", is_page)
        if self.token is None:
            return None
        cookie = f"cropload-{(request.scope.get('server') or ('', 0))[1]}"  # cookies ignore the port
        if is_page and self._is_token(request.query_params.get("token")):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(cookie, self.token, 30 * 86_400, httponly=True, samesite="lax")
            return welcome
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(request.cookies.get(cookie)) or self._is_token(bearer):
            return None
        return _refusal(
            401, "Open the whole address that `cropload serve` printed, with its token.", is_page
        )

    def _is_ours(self, host: str) -> bool:
        """Any other name may be a stranger's, pointed at this computer to reach it from a web page."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        if is_loopback(name) or is_loopback(self.host):
            return is_loopback(name)
        own = socket.gethostname().lower()
        return bool(_address(name)) or name in (self.host.lower(), own, f"{own}.local")

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self.token or "").encode())


def _refusal(status: int, message: str, is_page: bool) -> Response:
    return PlainTextResponse(message, status) if is_page else JSONResponse({"error": message}, status)
