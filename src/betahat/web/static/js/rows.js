// How many rows the model keeps, and what cost the others.

import { h } from "./dom.js";
import { hasModel } from "./formula.js";
import { query } from "./queries.js";
import { analysis, link, path } from "./state.js";
import { t } from "./words.js";

export function rowCounts() {
  const { where, missing, weights, cluster } = analysis.options;
  const formula = hasModel() ? analysis.formula : null;
  return query("rows", path("rows"), { formula, where, missing, weights, cluster });
}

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
  return h(
    "a.rows",
    { href: link("prepare"), "aria-live": "polite" },
    meter(data.kept, data.total),
    h("strong", t("rows_kept", data)),
    costs.length > 0 && h("span", costs.join(" · ")),
  );
}
