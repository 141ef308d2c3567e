"""The application: the guard around the page and the API."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from betahat.errors import BetahatError
from betahat.version import __version__
from betahat.web import page
from betahat.web.answers import error_response
from betahat.web.guard import MEGABYTE, Guard, Keys
from betahat.web.jobs import Jobs
from betahat.web.routes import analyses, datasets, exports, predictions, workbench
from betahat.web.store import Store
from betahat.web.workspace import Workspace


def create_app(store: Store, keys: Keys, upload_megabytes: int) -> FastAPI:
    app = FastAPI(
        title="betahat",
        version=__version__,
        summary="Linear regression with its full statistics.",
        # The documentation pages load their scripts from the network.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.workspace, app.state.jobs = Workspace(store), Jobs()
    app.state.keys, app.state.upload_megabytes = keys, upload_megabytes
    for module in (datasets, analyses, predictions, exports, workbench, page):
        app.include_router(module.router)
    for kind in (BetahatError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, error_response)
    app.add_middleware(Guard, keys=keys, upload_limit=upload_megabytes * MEGABYTE)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.jobs.close()
