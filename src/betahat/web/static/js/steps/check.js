// Step 4: whether the table can be trusted, and what it says.

import { field, segments, select } from "../controls.js";
import { h } from "../dom.js";
import { model } from "../formula.js";
import { answer, card, heading, tabs } from "../layout.js";
import { withFit } from "../needs.js";
import { figure } from "../plots.js";
import { query } from "../queries.js";
import { choices, path } from "../state.js";
import { t } from "../words.js";

const OF_TERMS = ["partial", "ccpr", "effects", "coefficients"];

export function check() {
  const parts = (fit) => tabs({ plots: () => plots(fit) });
  return [heading("check", "improve"), withFit(parts)];
}

function plots({ plots: names, terms }) {
  const [choice, set] = choices("plot");
  const kind = Object.hasOwn(names, choice.kind) ? choice.kind : "residuals";
  const narrows = OF_TERMS.includes(kind) && terms.length > 1;
  const term = narrows && terms.includes(choice.term) ? choice.term : "";
  const drawn = query(`plot-${kind}`, path("plot"), model({ kind, terms: term ? [term] : null }));
  const options = [["", t("all_terms")], ...terms.map((label) => [label, label])];
  return card(
    null,
    h(
      ".toolbar",
      segments("plot", t("plot"), Object.entries(names), kind, set("kind")),
      narrows && field("plot-term", t("term"), select(options, term, set("term"))),
    ),
    h("div", { key: kind }, answer(drawn, figure)),
  );
}
