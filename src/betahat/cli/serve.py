"""`betahat serve`."""

from pathlib import Path
from typing import Annotated

import typer

from betahat.errors import import_extra
from betahat.messages import Text


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="NUMBER", help="0 takes any free port.")
    ] = 8000,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    data_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where uploads and analyses are kept.")
    ] = None,
    max_upload: Annotated[
        int, typer.Option(min=1, metavar="MB", help="The largest upload, in megabytes.")
    ] = 2000,
) -> None:
    """Open the workbench in a browser, and serve its HTTP API on this machine only."""
    for module in ("fastapi", "uvicorn", "python_multipart", "plotly"):
        import_extra(module, "web", "betahat serve")
    from betahat.web import server

    folder = data_dir or Path(typer.get_app_dir("betahat", roaming=False))
    server.serve(folder, port, browser=not no_browser, max_upload=max_upload, announce=_announce)


def _announce(address: str, folder: Path) -> None:
    print(address, flush=True)
    typer.echo(Text("web.serving", folder=str(folder)).render(), err=True)
