"""An OpenID Connect provider that signs on whoever asks."""

import base64
import hmac
import json
import time

from aiohttp import web

CLIENT_ID, CLIENT_SECRET = "consort", "test-secret"


def _encoded(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def _issuer(request: web.Request) -> str:
    return f"http://{request.host}/oidc"


async def _describe(request: web.Request) -> web.Response:
    issuer = _issuer(request)
    return web.json_response(
        {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/authorize",
            "token_endpoint": f"{issuer}/token",
            "jwks_uri": f"{issuer}/keys",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            # Signing with the client's secret needs only the standard library.
            "id_token_signing_alg_values_supported": ["HS256"],
        }
    )


async def _keys(_: web.Request) -> web.Response:
    return web.json_response({"keys": []})


async def _token(request: web.Request) -> web.Response:
    """The code is the nonce, so nothing has to be remembered."""
    now, nonce = int(time.time()), (await request.post())["code"]
    claims = {"iss": _issuer(request), "aud": CLIENT_ID, "iat": now, "exp": now + 300}
    claims |= {"sub": "pilot", "email": "pilot@example.com", "nonce": str(nonce)}
    signed = b".".join(_encoded(json.dumps(part).encode()) for part in ({"alg": "HS256"}, claims))
    token = signed + b"." + _encoded(hmac.digest(CLIENT_SECRET.encode(), signed, "sha256"))
    return web.json_response(
        {"access_token": "unused", "token_type": "Bearer", "id_token": token.decode()}
    )


def routes() -> list[web.RouteDef]:
    return [
        web.get("/oidc/.well-known/openid-configuration", _describe),
        web.get("/oidc/keys", _keys),
        web.post("/oidc/token", _token),
    ]
