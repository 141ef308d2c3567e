// The tables that come before a model, of the columns that the user ticks.

import { columnTicks } from "../column_ticks.js";
import { checkbox, field, named, numberField } from "../controls.js";
import { segments, select, selectField, worded } from "../controls.js";
import { h } from "../dom.js";
import { result } from "../downloads.js";
import { answer, card, empty, split } from "../layout.js";
import { add } from "../places.js";
import { query } from "../queries.js";
import { analysis, choices, columnNamed, columns, overview, path } from "../state.js";
import { declared, t } from "../words.js";

const METHODS = [
  ["pearson", "Pearson"],
  ["spearman", "Spearman"],
];
const hasNumbers = ({ ends, kind }) => ends || kind === "boolean";

// For each command: the columns that suit it, the fewest that it takes, its controls and request.
const TABLES = {
  table1: {
    suits: ({ kind }) => kind && kind !== "date",
    fewest: 1,
    controls({ by }, set) {
      const groupings = named(columns().filter(({ kind }) => kind));
      return selectField("split", t("split_by"), [["", t("none")], ...groupings], by, set("by"));
    },
    marks: ({ factors = [] }, set) => ({
      label: t("form_category"),
      marked: factors,
      set: set("factors"),
      suits: ({ kind }) => kind === "number",
    }),
    body: (names, { by, factors = [] }) => ({
      columns: names.map((name) => (factors.includes(name) ? `C(${quoted(name)})` : name)),
      by: columnNamed(by) ? by : null,
    }),
  },
  reliability: { suits: hasNumbers, fewest: 1, body: (items) => ({ items }) },
  loadings: {
    suits: hasNumbers,
    fewest: 2,
    controls({ components }, set) {
      const { label, limits } = declared("components");
      const more = { whole: true, limits, placeholder: t("eigenvalues_above_1") };
      return numberField("components", label, components, set("components"), more);
    },
    body: (items, { components }) => ({ items, components }),
  },
  correlate: {
    suits: hasNumbers,
    fewest: 2,
    controls: ({ method = "pearson", listwise }, set) => [
      segments("correlation", t("coefficient_kind"), METHODS, method, set("method")),
      checkbox(declared("listwise").label, listwise, set("listwise")),
    ],
    body: (names, { method, listwise }) => ({ columns: names, method, listwise }),
  },
  describe: { suits: Boolean, fewest: 1, body: (names) => ({ columns: names }) },
};

const quoted = (name) => columnNamed(name).quoted;

add("data.tabs", { name: "survey", view: () => answer(overview(), surveyTables) });

function surveyTables() {
  const [{ command }, choose] = choices("survey", { command: "table1" });
  const [choice, set] = choices(`survey-${command}`, { ticked: [] });
  const { suits, fewest, controls, marks, body } = TABLES[command];
  const suited = columns().filter(suits);
  const ticked = choice.ticked.filter((name) => suited.some((column) => column.name === name));
  const commands = select(worded("survey", Object.keys(TABLES)), command, choose("command"));
  const { where, leave_out } = command === "describe" ? {} : analysis.model;
  const isScale = Object.hasOwn(analysis.reading.derive ?? {}, ticked[0]);
  const isReady = ticked.length >= (command === "reliability" && !isScale ? 2 : fewest);
  const name = `survey-${command}`;
  const table = () => {
    const request = { ...body(ticked, choice), where, leave_out };
    return result(query(name, path(command), request, { view: true }));
  };
  return split(
    card(
      null,
      field("survey-table", t("table_kind"), commands),
      controls?.(choice, set),
      columnTicks(name, t("columns"), suited, ticked, set("ticked"), marks?.(choice, set)),
    ),
    card(null, h(".stack", { key: name }, isReady ? table() : empty("data", t(`${command}_need`)))),
  );
}
