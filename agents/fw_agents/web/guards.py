"""What the server refuses, and how it says so."""

from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from fw_env import FreakWaveError
from fw_env.errors import quote

HOST = "127.0.0.1"
MAX_BODY_BYTES = 65_536
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # Or a browser would mix the scripts of two releases.
}


def guard(app: FastAPI) -> None:
    @app.exception_handler(FreakWaveError)
    async def refuse(request: Request, error: FreakWaveError) -> Response:
        return JSONResponse({"detail": str(error)}, 400 if isinstance(error, ValueError) else 503)

    @app.exception_handler(RequestValidationError)
    async def refuse_shape(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{quote(first['loc'][-1])}: {first['msg']}"}, 400)

    # The middleware that is added last runs first.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)

    @app.middleware("http")
    async def add_headers(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    # Another site can point its own name at 127.0.0.1, but then the Host header gives it away.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
