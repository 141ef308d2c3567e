"""The language of a request, and errors as the API states them."""

import errno
import json
import logging
import os
import re
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from betahat.errors import BetahatError, ConditionError, FormulaError
from betahat.messages import LANGUAGES, Language, Text, render, worded_for
from betahat.web.refusals import Refusal

LINES = "application/x-ndjson"

_TYPE_NAME = re.compile(r"constrained-\w+|(list|dict)\[.*|bool|int|float|str")
_JSON_TYPES = ("int", "float", "string", "bool", "list", "dict")
_STATUS_TEXTS = {400: "web.unreadable_request", 404: "web.no_route", 405: "web.wrong_method"}


def language_of(request: Request) -> Language:
    """The `lang` of the query, or else the first known language that the client accepts."""
    wanted = [request.query_params.get("lang", "")]
    wanted += request.headers.get("accept-language", "").split(",")
    return next((code for w in wanted for code in LANGUAGES if w.strip()[:2] == code), "en")


def wants_lines(request: Request) -> bool:
    """Whether the client follows progress. The outcome, even an error, is then the last line."""
    return LINES in request.headers.get("accept", "")


def encode(value: Any) -> bytes:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode(errors="replace")


def json_response(value: Any, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def offers(*texts: Text) -> list[dict[str, Any]]:
    """The options that messages name, each with the value that is proposed, if any."""
    mentions = dict.fromkeys(each for text in texts for each in text.mentions())
    return [{"option": each.option, "value": each.value} for each in mentions]


def error_body(request: Request, error: Exception) -> tuple[int, dict[str, Any]]:
    status, text = _explain(error)
    with worded_for("page"):
        message = render(text, language_of(request))
    # The library names a file that it cannot write by its whole path.
    message = message.replace(f"{request.app.state.workspace.store.folder}{os.sep}", "")
    option = _option_behind(error)
    about = {"option": option, "offers": isinstance(text, Text) and offers(text)}
    return status, {"error": message, **{key: value for key, value in about.items() if value}}


def error_response(request: Request, error: Exception) -> Response:
    status, body = error_body(request, error)
    if status == 422 and wants_lines(request):
        return Response(encode({**body, "status": status}) + b"\n", media_type=LINES)
    response = json_response(body, status)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


def _explain(error: Exception) -> tuple[int, Text | str]:
    match error:
        case Refusal():
            return error.status, error.text
        case BetahatError():
            return 400, error.text
        case RequestValidationError():
            return 422, _invalid(error.errors()[0])
        case HTTPException():
            key = _STATUS_TEXTS.get(error.status_code)
            return error.status_code, Text(key, reason=error.detail) if key else error.detail
        case OSError(errno=errno.ENOSPC):
            return 507, Text("web.disk_full")
    logging.getLogger("uvicorn.error").error("A request failed", exc_info=error)
    return 500, Text("web.failed")


def _invalid(fault: Any) -> Text:
    within = fault["loc"][1:]
    if fault["type"] == "json_invalid" or not within:
        return Text("web.needs_json")
    # Of a value that fits none of a field's types, the place ends with the type that was tried.
    field = ".".join(str(part) for part in within if not _TYPE_NAME.fullmatch(str(part)))[:100]
    if fault["type"] == "missing":
        return Text("web.missing_field", field=field)
    if fault["type"] == "extra_forbidden":
        return Text("web.unknown_field", field=field)
    kind = fault["type"].partition("_")[0]
    is_of_type = kind in _JSON_TYPES and "too_" not in fault["type"]
    reason = Text(f"command.expected_{kind if is_of_type else 'other'}")
    return Text("web.bad_field", field=field, reason=reason)


def _option_behind(error: Exception) -> str | None:
    """The field of the request that an error is about, where that is known."""
    if isinstance(error, RequestValidationError):
        return next((str(part) for part in error.errors()[0]["loc"][1:2]), None)
    if isinstance(error, FormulaError):
        return "where" if isinstance(error, ConditionError) else "formula"
    return error.option if isinstance(error, BetahatError) else None
