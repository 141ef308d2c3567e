// Step 2: which rows are used, and how each column enters a model.

import { formPicker, gapBadge, kindMark, levelsOf, nameAndLabel } from "../columns.js";
import { radios, searchable, select } from "../controls.js";
import { h } from "../dom.js";
import { inModel, isFactor, isResponse, treat, variableOf } from "../formula.js";
import { answer, card, heading, noteList, problem, split } from "../layout.js";
import { fitted, hasModel, setModel } from "../model.js";
import { modelOption, place } from "../options.js";
import { drawnAt } from "../places.js";
import { meter, rowCounts } from "../rows.js";
import { analysis, columns, overview } from "../state.js";
import { declared, t } from "../words.js";

place("prepare", "missing", "standardize");

export function prepare() {
  return [
    heading("prepare", "model"),
    split(
      [drawnAt("prepare.controls"), gapsAndScale()],
      [rowsKept(), drawnAt("prepare.results"), answer(overview(), columnTable)],
    ),
  ];
}

function gapsAndScale() {
  const { label, choices, default: usual } = declared("missing");
  const { missing = usual } = analysis.model;
  const ways = choices
    .filter(([way]) => way !== "error")
    .map(([way, name]) => [way, name, t(`missing_${way}_hint`)]);
  return card(
    t("gaps_and_scale"),
    radios("missing", label, ways, missing, (way) => setModel({ missing: way })),
    modelOption("standardize", { hint: t("standardize_hint") }),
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
    !counts.error && problem(error),
  );
}

function columnTable() {
  const { box, shown, rest } = searchable("find-prepare", columns());
  const headers = ["column", "use_as", "reference"].map((key) => h("th", { scope: "col" }, t(key)));
  const factors = shown.filter((column) => isFactor(column) && !isResponse(column.name));
  const { data } = levelsOf(
    "levels",
    factors.map(({ name }) => name),
  );
  const row = (column) => {
    const { name } = column;
    const role = isResponse(name) ? "response" : inModel(name) && "in_model";
    const levels = factors.includes(column) && data?.levels[data.columns.indexOf(name)];
    return h(
      "tr",
      { key: name },
      h(
        "th",
        { scope: "row" },
        h(
          ".traits",
          kindMark(column),
          nameAndLabel(column),
          role && h("span.badge.used", t(role)),
          gapBadge(column),
        ),
      ),
      h("td", formPicker(column) ?? h("span.fixed", t("form_category"))),
      h("td", levels && referencePicker(name, levels)),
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

function referencePicker(name, levels) {
  const { form, reference } = variableOf(name);
  const options = [["", t("first_level")], ...levels.map(({ level, literal }) => [literal, level])];
  return select(options, reference, (literal) => treat(name, form ?? "plain", literal || null))({
    class: reference ? "compact changed" : "compact",
    "aria-label": t("reference_of", { name }),
  });
}
