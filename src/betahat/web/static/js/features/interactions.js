// Interactions, and the other terms that no predictor's tick stands for.

import { button, chips, named, select } from "../controls.js";
import { h } from "../dom.js";
import * as formula from "../formula.js";
import { folding } from "../layout.js";
import { add } from "../places.js";
import { analysis, choices, columns } from "../state.js";
import { t } from "../words.js";

add("model.controls", () => {
  const [choice, set] = choices("interaction");
  const candidates = columns().filter(({ name }) => !formula.isResponse(name));
  const ordered = [true, false].flatMap((used) =>
    candidates.filter(({ name }) => formula.inModel(name) === used),
  );
  const pair = [choice.first, choice.second].map(
    (name) => candidates.some((column) => column.name === name) && name,
  );
  const picker = (which, value) =>
    select(
      [["", t("choose")], ...named(ordered)],
      value || "",
      set(which),
    )({ "aria-label": t(`${which}_column`) });
  const cross = () => {
    formula.addInteraction(pair);
    for (const which of ["first", "second"]) set(which)("");
  };
  const hasTick = ([{ column, text }, ...others]) =>
    !others.length && column && formula.variableOf(column).text === text;
  const special = analysis.outline.terms.filter((term) => !hasTick(term)).map(formula.termText);
  return folding(
    t("interactions"),
    h(
      ".crossing",
      picker("first", pair[0]),
      h("span", { "aria-hidden": true }, "×"),
      picker("second", pair[1]),
      button(t("add"), cross, {
        disabled: !pair.every(Boolean) || pair[0] === pair[1],
        "aria-label": t("add_interaction"),
      }),
    ),
    chips(special, formula.removeTerm) || h("p.hint", t("interactions_hint")),
  );
});
