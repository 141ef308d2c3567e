"""The test of an event study's earlier periods, as a table."""

from betahat.inference.events import event_studies
from betahat.messages import Text
from betahat.model.model import Model
from betahat.tables import TERM, Row, Table, headed, p_value, statistic, whole

_SHOWN = {"f_value": statistic, "chi_square": statistic, "p_value": p_value}


def event_tables(model: Model) -> list[Table]:
    studies = event_studies(model)
    tests = [(study, test.content()) for study in studies if (test := study.earlier(model))]
    if not tests:
        return []
    columns = [
        TERM,
        headed("events.reference"),
        *(headed(f"inference.{key}") for key in tests[0][1]),
    ]
    rows = []
    for study, found in tests:
        numbers = (_SHOWN.get(key, whole)(value) for key, value in found.items())
        rows.append(Row([study.name, study.periods.level(-1), *numbers], term=study.term.label))
    title, footnotes = Text("events.earlier_title"), [Text("events.earlier_reading")]
    return [Table(columns, rows, title=title, footnotes=footnotes, key="event_study")]
