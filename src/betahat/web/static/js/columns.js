// How a column is shown and treated, wherever it is listed.

import { select } from "./controls.js";
import { h } from "./dom.js";
import { formOf, formsOf, treat } from "./formula.js";
import { icon } from "./icons.js";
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

/** The choice between a number as it is, as categories, logged and so on. */
export function formPicker(column) {
  const { form } = formOf(column.name);
  const forms = [...new Set([...formsOf(column), form])];
  if (forms.length < 2) return null;
  const label = (each) =>
    t(each === "plain" && column.kind === "date" ? "form_trend" : `form_${each}`);
  const picker = select(
    forms.map((each) => [each, label(each)]),
    form,
    (to) => treat(column.name, to),
  );
  return picker({
    class: form === "plain" ? "compact" : "compact changed",
    "aria-label": t("form_of", { name: column.name }),
  });
}
