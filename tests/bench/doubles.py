"""Serves the doubles on the given loopback port."""

import sys

from aiohttp import web

import search_double
import sign_on_double
from harness.settings import HOST
from model_double import ModelDouble

if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.add_routes([*ModelDouble().routes(), *search_double.routes(), *sign_on_double.routes()])
    web.run_app(
        app,
        host=HOST,
        port=int(sys.argv[1]),
        backlog=1024,
        access_log=None,
        print=None,
        # A client that leaves in the middle of a reply is no error.
        handler_cancellation=True,
    )
