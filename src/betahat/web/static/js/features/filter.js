// The condition that rows must meet, built by clicks or typed.

import { levelsOf } from "../columns.js";
import { button, field, named, plain, select, selectField, textBox } from "../controls.js";
import { h } from "../dom.js";
import { hasLevels } from "../formula.js";
import { card } from "../layout.js";
import { setModel } from "../model.js";
import { place } from "../options.js";
import { add } from "../places.js";
import { rowCounts } from "../rows.js";
import { analysis, choices, columns } from "../state.js";
import { declared, t } from "../words.js";

const COMPARISONS = {
  "==": "is",
  "!=": "is_not",
  ">=": "at_least",
  "<=": "at_most",
  ">": "above",
  "<": "below",
};

place("prepare", "where");

add("prepare.controls", () => {
  const { where } = analysis.model;
  const { error } = rowCounts();
  const example = 'hour >= 6 and district != "east"';
  const set = (text) => setModel({ where: text.trim() && text });
  const box = textBox(where, set, { class: "code", tag: "textarea", rows: 2 });
  return card(
    t("filter"),
    columns().some(({ kind }) => kind) && conditionBuilder(),
    field("where", declared("where").label, box, {
      hint: t("where_hint", { example }),
      error: error?.option === "where" && error,
    }),
    where && button(t("clear_filter"), () => set(""), { kind: "quiet", symbol: "close" }),
  );
});

function conditionBuilder() {
  const { where } = analysis.model;
  const usable = columns().filter(({ kind }) => kind);
  const [choice, set] = choices("condition");
  const column = usable.find(({ name }) => name === choice.column) ?? usable[0];
  const asked = hasLevels(column) && levelsOf("condition-levels", [column.name]);
  const levels = asked && !asked.pending && asked.data?.levels[0]?.map(({ level }) => level);
  const signs = Object.keys(COMPARISONS).slice(0, hasLevels(column) ? 2 : 6);
  const sign = signs.includes(choice.sign) ? choice.sign : signs[signs.length > 2 ? 2 : 0];
  const value = choice.value || (levels && levels[0]) || "";
  const join = (word) => () => {
    const isBare = ["number", "boolean"].includes(column.kind);
    const quoted = `"${value.replace(/[\\"]/g, "\\$&")}"`;
    const condition = `${column.quoted} ${sign} ${isBare ? value : quoted}`;
    const before = word === "and" && /\bor\b|\|/i.test(where) ? `(${where})` : where;
    setModel({ where: where ? `${before} ${word} ${condition}` : condition });
    set("value")("");
  };
  const setColumn = (name) => {
    set("column")(name);
    set("value")("");
  };
  const valueControl = levels
    ? select(plain(levels), value, set("value"))
    : textBox(value, set("value"), { type: column.kind, step: "any", pause: 0 });
  const comparisons = signs.map((each) => [each, t(`compare_${COMPARISONS[each]}`)]);
  const disabled = value === "";
  return h(
    ".builder",
    selectField("condition-column", t("keep_rows"), named(usable), column.name, setColumn),
    select(comparisons, sign, set("sign"))({ "aria-label": t("comparison") }),
    valueControl({ key: column.name, "aria-label": t("value") }),
    h(
      ".actions",
      button(t(where ? "add_and" : "add_condition"), join("and"), { disabled }),
      where && button(t("add_or"), join("or"), { disabled }),
    ),
  );
}
