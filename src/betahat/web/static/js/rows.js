// How many rows the model keeps, and what cost the others.

import { button } from "./controls.js";
import { h, redraw } from "./dom.js";
import { model } from "./model.js";
import { query } from "./queries.js";
import { link, path, state } from "./state.js";
import { t } from "./words.js";

export const rowCounts = () => query("rows", path("rows"), model());

/** Shows a row by the number that checks and plots give it. `null` closes it. */
export function openRow(row) {
  state.row = row;
  redraw();
}

export const rowButton = (row, label = t("row", { row })) =>
  button(label, () => openRow(row), { kind: "quiet", "aria-label": t("open_named", { row }) });

export function meter(part, whole) {
  return h(
    "svg.meter",
    { viewBox: `0 0 ${whole || 1} 1`, preserveAspectRatio: "none", "aria-hidden": true },
    h("rect", { width: part, height: 1 }),
  );
}

export function rowsInBrief() {
  const { data, error } = rowCounts();
  if (error) return h("a.rows.failed", { href: link("prepare") }, error.message);
  if (!data) return null;
  const costs = data.costs.map(({ cause, rows }) => t("cost", { cause, rows }));
  const said = [...costs, data.filled > 0 && t("filled", { count: data.filled })].filter(Boolean);
  return h(
    "a.rows",
    { href: link("prepare"), "aria-live": "polite" },
    meter(data.kept, data.total),
    h("strong", t("rows_kept", data)),
    said.length > 0 && h("span", said.join(" · ")),
  );
}
