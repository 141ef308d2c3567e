"""The page and the files that it loads."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pylopdf_fonts_ko
from fastapi import APIRouter
from jinja2 import Environment, FileSystemLoader
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response

from betahat import tables
from betahat.api.outline import FORMS
from betahat.api.overview import ROWS_SHOWN
from betahat.commands import COMMANDS, FITTING, LOOK, READING, declared
from betahat.messages import LANGUAGES, Language, Text, catalogue, worded_for
from betahat.options import Option
from betahat.web.answers import language_of

_HERE = Path(__file__).parent
_TEMPLATES = Environment(loader=FileSystemLoader(_HERE / "templates"), autoescape=True)
# The order of options and forms is the order of their controls.
_TEMPLATES.policies["json.dumps_kwargs"] = {}
# Stated here, since Windows takes them from a registry that may call a script plain text.
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".otf": "font/otf",
}
_COOKIE_SECONDS = 400 * 86_400

router = APIRouter(include_in_schema=False)


@router.get("/")
def page(request: Request) -> Response:
    """Only a request that showed the token is given it, for the page to keep."""
    keys, admitted = request.app.state.keys, hasattr(request.state, "admitted")
    with worded_for("page"):
        options = {language: _declared(language) for language in LANGUAGES}
    settings = {
        "rowsShown": ROWS_SHOWN,
        "token": keys.token if admitted else None,
        "uploadMegabytes": request.app.state.upload_megabytes,
        "words": {language: catalogue(language, "page") for language in LANGUAGES},
        "options": options,
        "commands": {language: _command_labels(language) for language in LANGUAGES},
        "forms": FORMS,
    }
    language = language_of(request)
    html = _TEMPLATES.get_template("page.html").render(
        language=language,
        settings=settings,
        scripts=[name for name in _files() if name.startswith("js/")],
        plotly_sheets=_plotly_sheets(),
        needs_script=Text("web.needs_script").render(language),
    )
    response = HTMLResponse(html)
    name, value = keys.cookie
    response.set_cookie(name, value, max_age=_COOKIE_SECONDS, httponly=True)
    return response


def _command_labels(language: Language) -> dict[str, str]:
    """What a gathered result is called: by its command, or by its kind of plot."""
    words = catalogue(language, "commands")
    labels = {name: words.get(f"{name}.label", name) for name in COMMANDS}
    kinds = COMMANDS["plot"].own_options()["kind"].choices
    labels |= {kind: Text(f"plots.{kind}").render(language) for kind in kinds}
    return labels | {"beside": labels["compare"]}


@cache
def _declared(language: Language) -> dict[str, Any]:
    """What the page needs to draw a control for each option.

    The first option of a name keeps it. Another of that name stands as `command.name`.
    """
    words, found = catalogue(language, "options"), {}
    groups = [("reading", "", declared(*READING)), ("fit", "", declared(*FITTING))]
    groups += [("command", name, each.options()) for name, each in COMMANDS.items()]
    first: dict[str, Option] = {}
    for group, command, options in [*groups, ("command", "report", declared(*LOOK))]:
        for name, option in options.items():
            key = option.words or name
            if option.http and f"{key}.label" in words and first.get(name) != option:
                place = name if first.setdefault(name, option) is option else f"{command}.{name}"
                limits = option.limits and [max(-1e15, min(end, 1e15)) for end in option.limits]
                found[place] = {
                    "group": group,
                    "label": option.label.render(language),
                    "help": option.about.render(language),
                    "type": next((kind.__name__ for kind in option.types), "str"),
                    "default": option.default if option.default != () else None,
                    "choices": [(c, words.get(f"{key}.{c}", str(c))) for c in option.choices],
                    "limits": limits,
                    "column": option.column,
                    "several": option.is_repeatable,
                }
    return found


def locked_page(language: Language) -> Response:
    text = Text("web.locked").render(language)
    html = _TEMPLATES.get_template("locked.html").render(language=language, text=text)
    return HTMLResponse(html, 401, {"www-authenticate": "Bearer"})


@router.get("/static/document.css")
def document_rules() -> Response:
    return Response(tables.stylesheet(), media_type="text/css")


@router.get("/static/{name:path}")
def static(name: str, request: Request) -> Response:
    """A name is only ever looked up among the known files, never joined to a path."""
    if (path := _files().get(name)) is None:
        raise HTTPException(404)
    headers = {"cache-control": "private, no-cache"}
    response = FileResponse(path, 200, headers, _MEDIA_TYPES[path.suffix], stat_result=path.stat())
    if request.headers.get("if-none-match") == response.headers["etag"]:
        return Response(status_code=304, headers=headers)
    return response


@cache
def _files() -> Mapping[str, Path]:
    own = [path for path in (_HERE / "static").rglob("*") if path.suffix in _MEDIA_TYPES]
    files = {path.relative_to(_HERE / "static").as_posix(): path for path in sorted(own)}
    plotly = find_spec("plotly")
    assert plotly is not None
    script = Path(str(plotly.origin)).parent / "package_data" / "plotly.min.js"
    return {**files, "plotly.js": script, "hangul.otf": Path(pylopdf_fonts_ko.sans_path())}


@cache
def _plotly_sheets() -> list[str]:
    """The ids of the inline sheets, for maps, that Plotly adds unless the id is already taken."""
    script = _files()["plotly.js"].read_text(encoding="utf-8")
    return re.findall(r'getElementById\("([0-9a-f]{64})"\)', script)
