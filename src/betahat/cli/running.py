"""Carrying a command out: check its files, call the library, write the files, print the result."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import betahat as bh
from betahat.api.commands import run
from betahat.cli.console import Terminal
from betahat.commands import COMMANDS, READING, Command, ServerOptions, declared
from betahat.errors import Note, OptionError, import_extra
from betahat.messages import Text
from betahat.output import check_output


@dataclass(frozen=True)
class Invocation:
    command: Command
    given: dict[str, Any]
    """The arguments and options of the command's function."""
    files: dict[str, Any]
    """Where to write, by the option that said so."""
    look: dict[str, Any]
    console: Terminal

    @property
    def inputs(self) -> list[str]:
        return [self.given[name] for name in ("data", "model") if name in self.given]

    def output(self) -> str:
        if "output" not in self.files:
            raise OptionError(Text("command.needs_output"))
        return str(self.files["output"])

    def check_report(self, path: str) -> None:
        from betahat import tables
        from betahat.results.reports.look import Look

        Look.of(self.look)
        tables.check_target(path, self.inputs)

    def check_plot(self, path: str) -> None:
        from betahat.plots import SUFFIXES

        check_output(path, suffixes=SUFFIXES, inputs=self.inputs)


def carry_out(command: Command, parsed: dict[str, Any], console: Terminal) -> None:
    given = {name: value for name, value in parsed.items() if name not in ("lang", "json")}
    files = {name: given.pop(name) for name in command.writes if name in given}
    look = {name: given.pop(name) for name in command.look_options() if name in given}
    with console.progress_bar():
        text = _SPECIAL.get(command.name, _usual)(Invocation(command, given, files, look, console))
    if text is not None:
        console.say(text)


def _usual(call: Invocation, make: Callable[[], Any] | None = None) -> str:
    """Every file is checked before any work is done."""
    files = call.files
    if "output" in files:
        from betahat.data.write.writing import check_table_output

        check_table_output(files["output"], call.inputs)
    if "save" in files:
        check_output(files["save"], inputs=call.inputs)
    if "plot" in files:
        call.check_plot(files["plot"])
    if "report" in files:
        call.check_report(files["report"])
    result = make() if make else run(call.command, call.given)
    if "save" in files:
        getattr(result, "fit", result).save(files["save"])
    if "plot" in files:
        result.plot(files["plot"], lang=call.console.language)
    shown = result
    if "output" in files:
        chosen = [files["columns"]] if "columns" in files else []
        if not isinstance(written := result.write(files["output"], *chosen), Path):
            shown = written
    if "report" in files:
        written = result.report(files["report"], lang=call.console.language, **call.look)
        call.console.aside(Text("report.written", path=str(written)))
    return call.console.rendered(shown)


def _fit(call: Invocation) -> str:
    if "by" in call.given and "save" in call.files:
        raise OptionError(Text("groups.cannot_save"))
    if "by" not in call.given and "output" in call.files:
        raise OptionError(Text("groups.output_needs_by"))
    return _usual(call)


def _compare(call: Invocation) -> str:
    """A saved model may stand for a formula, which is how models differ in family or penalty."""
    typed, reading = call.given["formulas"], call.given.keys() & declared(*READING)
    saved = {w for w in typed if "~" not in w and (w.endswith(".json") or os.path.isfile(w))}
    if not saved:
        return _usual(call)

    def compare() -> Any:
        from betahat.data.options import Reading
        from betahat.data.sources import open_source

        options = {name: value for name, value in call.given.items() if name != "formulas"}
        data, given = options.pop("data"), {name: options[name] for name in reading}
        # Standard input cannot be read again for the next model.
        data = open_source(data, Reading.of(given)) if data == "-" else data
        return bh.compare(
            [bh.load(w, data, **given) if w in saved else w for w in typed], **options
        )

    return _usual(call, compare)


def _predict(call: Invocation) -> str:
    if "columns" in call.files:
        call.output()
    options = {name: value for name, value in call.given.items() if name != "model"}
    if "plot" in call.files and "horizon" not in options:
        raise OptionError(Text("predict.plot_needs_horizon"))
    # With a horizon, the data is the model's history.
    own = call.command.own_options()
    history = {k: options.pop(k) for k in [*options] if "horizon" in call.given and k not in own}
    return _usual(call, lambda: bh.load(call.given["model"], **history).forecast(**options))


def _plot(call: Invocation) -> str:
    from betahat.results.base import Written

    options, path = dict(call.given), call.output()
    call.check_plot(path)
    own = {k: options.pop(k, each.default) for k, each in call.command.own_options().items()}
    fit = bh.fit(**options)
    fit.plot(path=path, lang=call.console.language, **own)
    sentence, notes = Text("plots.written", path=path), fit.model.notes
    return call.console.rendered(Written(path, sentence, notes, fit.origin, kind=own["kind"]))


def _report(call: Invocation) -> str:
    from betahat import tables
    from betahat.data.options import Reading
    from betahat.data.sources import open_source

    options, path = dict(call.given), call.output()
    formulas = options.pop("formulas")
    call.check_report(path)
    if "by" in options and len(formulas) > 1:
        raise OptionError(Text("command.groups_of_several"))
    # Opened once, as standard input cannot be read again for the next formula.
    options["data"] = source = open_source(options["data"], Reading.of(options))
    tables.check_target(path, source.paths)
    fits = [run(COMMANDS["fit"], options | {"formula": formula}) for formula in formulas]
    write = fits[0].report if len(fits) == 1 else partial(bh.report, fits)
    written = str(write(path, lang=call.console.language, **call.look))
    if call.console.as_json:
        return call.console.dumped({"path": written, "notes": []})
    return Text("report.written", path=written).render(call.console.language)


def _demo(call: Invocation) -> str | None:
    from betahat.demo import FORMULA
    from betahat.results.origin import Origin

    if "survey" in call.given:
        from betahat.data.write.writing import write_table

        survey = write_table(bh.demo_survey().to_dict(), call.given["survey"])
        call.console.aside(Text("survey.written", path=str(survey)))
        return None
    path, console = call.files.get("output", "betahat-demo.html"), call.console
    call.check_report(path)
    model = bh.ols(FORMULA, bh.demo_data()).model
    simulated = Note("simulated_data", Text("report.simulated"))
    fit = bh.Fit(replace(model, notes=(simulated, *model.notes)), Origin("demo"))
    console.say(console.rendered(fit) + "\n")
    written = Text("report.written", path=str(fit.report(path, lang=console.language)))
    if console.as_json:
        console.aside(written)
    return None if console.as_json else written.render(console.language)


def _serve(call: Invocation) -> None:
    for module in ("fastapi", "uvicorn", "python_multipart", "plotly"):
        import_extra(module, "web", "betahat serve")
    from click import get_app_dir

    from betahat.web import server

    def announce(address: str, folder: Path) -> None:
        call.console.say(address)
        call.console.aside(Text("web.serving", folder=str(folder)))

    asked = ServerOptions.of(call.given)
    folder = Path(asked.data_dir or get_app_dir("betahat", roaming=False))
    browser, max_upload = not asked.no_browser, asked.max_upload
    server.serve(folder, asked.port, browser=browser, max_upload=max_upload, announce=announce)


_SPECIAL: dict[str, Callable[[Invocation], str | None]] = {
    "fit": _fit,
    "compare": _compare,
    "predict": _predict,
    "plot": _plot,
    "report": _report,
    "demo": _demo,
    "serve": _serve,
}
