// How a column is shown and treated, wherever it is listed.

import { select } from "./controls.js";
import { h } from "./dom.js";
import { formsOf, treat, variableOf } from "./formula.js";
import { icon } from "./icons.js";
import { query } from "./queries.js";
import { columnNamed, path } from "./state.js";
import { t } from "./words.js";

export const kindName = (column) => t(`kind_${column.kind ?? "problem"}`);

export function kindMark(column) {
  const label = kindName(column);
  const kind = column.kind ?? "problem";
  return h(
    "span.kind",
    { class: kind, role: "img", "aria-label": label, title: label },
    icon(kind),
  );
}

export function gapBadge({ gaps }) {
  return gaps > 0 && h("span.badge", t("gaps", { count: gaps }));
}

/** A column's name, over the label that a survey's file gives it. */
export const nameAndLabel = ({ name, label }) =>
  h("span.name", name, label && h("small", { title: label }, label));

/** A term's label without the backticks that a formula needs around some names. */
export const bare = (label) =>
  label.replace(/`([^`]+)`/g, (quoted, name) => (columnNamed(name) ? name : quoted));

export const termChoices = (labels) => labels.map((label) => [label, bare(label)]);

/** The levels of some columns in the model's order: a slot whose `levels` has a list for each. */
export const levelsOf = (slotName, names) => query(slotName, path("levels"), { columns: names });

/** The choice between a number as it is, as categories, logged and so on. */
export function formPicker(column) {
  const { form, text } = variableOf(column.name);
  const label = (each) =>
    t(each === "plain" && column.kind === "date" ? "form_trend" : `form_${each}`);
  const forms = [...new Set([...formsOf(column), form])].map((each) =>
    each ? [each, label(each)] : ["typed", bare(text)],
  );
  if (forms.length < 2) return null;
  return select(forms, form ?? "typed", (to) => treat(column.name, to))({
    class: form === "plain" ? "compact" : "compact changed",
    "aria-label": t("form_of", { name: column.name }),
  });
}
