// Step 2: which rows are used, and how each column enters a model.

import { formPicker, gapBadge, kindMark } from "../columns.js";
import {
  button,
  checkbox,
  field,
  named,
  radios,
  searchable,
  select,
  textBox,
} from "../controls.js";
import { h } from "../dom.js";
import { fitted, formOf, hasLevels, hasModel, inModel, isFactor, treat } from "../formula.js";
import { answer, card, heading, noteList, problem, split } from "../layout.js";
import { meter, rowCounts } from "../rows.js";
import { analysis, choices, columns, overview, setOptions } from "../state.js";
import { t } from "../words.js";

const COMPARISONS = {
  "==": "is",
  "!=": "is_not",
  ">=": "at_least",
  "<=": "at_most",
  ">": "above",
  "<": "below",
};

export function prepare() {
  return [
    heading("prepare", "model"),
    split([filter(), gapsAndScale()], [rowsKept(), answer(overview(), columnTable)]),
  ];
}

function gapsAndScale() {
  const { missing = "drop", standardize } = analysis.options;
  const ways = ["drop", "impute"].map((way) => [
    way,
    t(`missing_${way}`),
    t(`missing_${way}_hint`),
  ]);
  const error = hasModel() && fitted().error;
  return card(
    t("gaps_and_scale"),
    radios("missing", t("missing"), ways, missing, (way) => setOptions({ missing: way })),
    checkbox(t("standardize"), standardize, (on) => setOptions({ standardize: on }), {
      hint: t("standardize_hint"),
    }),
    error?.option === "standardize" && problem(error),
  );
}

function filter() {
  const { where } = analysis.options;
  const { error } = rowCounts();
  const example = 'hour >= 6 and district != "east"';
  const set = (text) => setOptions({ where: text.trim() && text });
  return card(
    t("filter"),
    columns().some(({ kind }) => kind) && conditionBuilder(),
    field("where", t("where"), textBox(where, set, { class: "code", tag: "textarea", rows: 2 }), {
      hint: t("where_hint", { example }),
      error: error?.option === "where" && error,
    }),
    where && button(t("clear_filter"), () => set(""), { kind: "quiet", symbol: "close" }),
  );
}

function conditionBuilder() {
  const usable = columns().filter(({ kind }) => kind);
  const [choice, set] = choices("condition");
  const column = usable.find(({ name }) => name === choice.column) ?? usable[0];
  const listed = hasLevels(column) && column.all_levels;
  const signs = Object.keys(COMPARISONS).slice(0, hasLevels(column) ? 2 : 6);
  const sign = signs.includes(choice.sign) ? choice.sign : signs[signs.length > 2 ? 2 : 0];
  const value = choice.value || (listed ? column.levels[0]?.level : "") || "";
  const add = () => {
    const { where } = analysis.options;
    const bare = ["number", "boolean"].includes(column.kind);
    const quoted = `"${value.replace(/[\\"]/g, "\\$&")}"`;
    const condition = `${column.quoted} ${sign} ${bare ? value : quoted}`;
    const before = /\bor\b|\|/.test(where) ? `(${where})` : where;
    setOptions({ where: where ? `${before} and ${condition}` : condition });
    set("value")("");
  };
  const setColumn = (name) => {
    set("column")(name);
    set("value")("");
  };
  const valueControl = listed
    ? select(
        column.levels.map(({ level }) => [level, level]),
        value,
        set("value"),
      )
    : textBox(value, set("value"), { type: column.kind, step: "any", pause: 0 });
  const comparisons = signs.map((each) => [each, t(`compare_${COMPARISONS[each]}`)]);
  return h(
    ".builder",
    field("condition-column", t("keep_rows"), select(named(usable), column.name, setColumn)),
    select(comparisons, sign, set("sign"))({ "aria-label": t("comparison") }),
    valueControl({ key: column.name, "aria-label": t("value") }),
    button(t("add"), add, { disabled: value === "", "aria-label": t("add_condition") }),
  );
}

function rowsKept() {
  const counts = rowCounts();
  const view = ({ kept, total, costs, remarks }) => [
    h("p.tally", t("rows_kept", { kept, total })),
    meter(kept, total),
    costs.length > 0 &&
      h(
        "ul.costs",
        costs.map(({ cause, rows }) =>
          h("li", h("span", cause), meter(rows, total), h("b", t("lost", { rows }))),
        ),
      ),
    remarks.map((remark) => h("p.hint", remark)),
  ];
  const { error, data } = hasModel() ? fitted() : {};
  return card(
    t("rows"),
    answer(counts, view, { errorShown: counts.error?.option === "where" }),
    data && !error && noteList(data.notes.filter(({ code }) => code === "levels_lost")),
    error && !counts.error && error.option !== "standardize" && problem(error),
  );
}

function columnTable() {
  const { box, shown, rest } = searchable("find-prepare", columns());
  const headers = ["column", "use_as", "reference"].map((key) => h("th", { scope: "col" }, t(key)));
  const row = (column) => {
    const { name } = column;
    const role =
      analysis.outline.response?.column === name ? "response" : inModel(name) && "in_model";
    return h(
      "tr",
      { key: name },
      h(
        "th",
        { scope: "row" },
        h(
          ".traits",
          kindMark(column),
          h("span.name", name),
          role && h("span.badge.used", t(role)),
          gapBadge(column),
        ),
      ),
      h("td", formPicker(column) ?? h("span.fixed", t("form_category"))),
      h("td", role !== "response" && isFactor(column) && referencePicker(column)),
    );
  };
  return card(
    t("columns"),
    h("p.hint", t("columns_hint")),
    box,
    h("table.columns", h("thead", h("tr", headers)), h("tbody", shown.map(row))),
    rest,
  );
}

function referencePicker({ name, levels }) {
  const { form, reference } = formOf(name);
  const options = [["", t("first_level")], ...levels.map(({ level, literal }) => [literal, level])];
  return select(options, reference, (literal) => treat(name, form, literal || null))({
    class: reference ? "compact changed" : "compact",
    "aria-label": t("reference_of", { name }),
  });
}
