"""Uses every route for accounts, signing in and administration."""

import uuid

import aiohttp
from yarl import URL

from client import Client
from stopwatch import Stopwatch


async def go_round(
    watch: Stopwatch, http: aiohttp.ClientSession, admin: Client, user: Client
) -> None:
    _own_account(watch, user)
    _newcomer(watch, admin)
    await _sign_on(watch, http, admin.url)
    _administration(watch, admin)


def _own_account(watch: Stopwatch, user: Client) -> None:
    call = watch.call
    call(user, "GET /api/me")
    call(user, "PATCH /api/me", {"instructions": "Be brief."})
    call(user, "GET /api/usage")
    key = call(user, "POST /api/keys", {"name": "another"})
    call(user, "GET /api/keys")
    call(user, "DELETE /api/keys/{id}", id=key["keyId"])


def _newcomer(watch: Stopwatch, admin: Client) -> None:
    call, stranger = watch.call, Client(admin.url, "")
    call(Client(admin.url, call(stranger, "POST /api/session")["token"]), "DELETE /api/session")
    credentials = {"username": uuid.uuid4().hex, "password": "the first password"}
    id = call(stranger, "POST /api/signup", credentials)["userId"]
    member = Client(admin.url, call(stranger, "POST /api/login", credentials)["token"])
    change = {"oldPassword": credentials["password"], "newPassword": "the second password"}
    call(member, "POST /api/me/password", change)
    call(admin, "GET /api/admin/users/{id}", id=id)
    call(admin, "PATCH /api/admin/users/{id}", {"dailyTokens": 1_000}, id=id)
    call(admin, "POST /api/admin/users/{id}/reset", id=id)
    call(admin, "DELETE /api/admin/users/{id}/sessions", id=id)
    call(admin, "DELETE /api/admin/users/{id}", id=id)


async def _sign_on(watch: Stopwatch, http: aiohttp.ClientSession, url: str) -> None:
    with watch.time("GET /api/sso/start"):
        async with http.get(f"{url}/api/sso/start", allow_redirects=False) as sent:
            asked = URL(sent.headers["Location"]).query
    query = {"code": asked["nonce"], "state": asked["state"]}
    headers = {"Accept": "application/json", "Cookie": sent.headers["Set-Cookie"].split(";")[0]}
    with watch.time("GET /api/sso/callback"):
        async with http.get(f"{url}/api/sso/callback", params=query, headers=headers) as back:
            assert "token" in await back.json(), await back.text()


def _administration(watch: Stopwatch, admin: Client) -> None:
    call = watch.call
    key = call(admin, "POST /api/admin/keys", {"userId": "bench"})
    invite = call(admin, "POST /api/admin/invites", {})["invite"]
    for name in ("config", "dead-letters", "keys", "invites", "users", "usage", "audit"):
        call(admin, f"GET /api/admin/{name}")
    call(admin, "GET /api/admin/usage (csv)", format="csv")
    call(admin, "GET /api/admin/audit (of one user)", userId="user-0")
    call(admin, "PATCH /api/admin/config", {"instructions": ""})
    call(admin, "DELETE /api/admin/invites/{id}", id=invite["id"])
    call(admin, "DELETE /api/admin/keys/{id}", id=key["keyId"])
