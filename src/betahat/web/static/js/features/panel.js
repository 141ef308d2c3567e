// The parts after a formula's bars: absorbed effects, and instruments.

import { severalField } from "../controls.js";
import { result } from "../downloads.js";
import * as formula from "../formula.js";
import { card, folding } from "../layout.js";
import { about } from "../model.js";
import { add } from "../places.js";
import { analysis, choices, columnNamed, columns } from "../state.js";
import { t } from "../words.js";

/** A column that moves behind a bar leaves the predictors. */
function setParts(parts) {
  formula.editOutline((outline, next) => {
    const moved = formula.texts(Object.values(parts).flat());
    const isMoved = ([{ text, column }, ...others]) =>
      !others.length &&
      (moved.includes(text) || (parts.absorbed && moved.includes(columnNamed(column)?.quoted)));
    outline.terms = outline.terms.filter((term) => !isMoved(term));
    formula.setParts(next, parts);
  });
}

function picker(id, label, chosen, set, { hint, textOf = ({ quoted }) => quoted } = {}) {
  const free = columns().filter(({ name }) => !formula.isResponse(name));
  const offered = free.map((column) => [textOf(column), column.name]);
  const known = [...chosen, ...offered.map(([text, name]) => ({ text, columns: [name] }))];
  const take = (texts) => set(texts.map((wanted) => known.find(({ text }) => text === wanted)));
  return severalField(id, label, offered, formula.texts(chosen), take, { hint });
}

add("model.controls", () => {
  const { absorbed, instrumented, instruments } = analysis.outline;
  // A formula needs both sides of the second ~, so one side alone waits here.
  const [waiting, wait] = choices("stages", { instrumented: [], instruments: [] });
  const sides = instruments.length ? { instrumented, instruments } : waiting;
  const side = (name, label, hint) => {
    const set = (parts) => {
      const next = { ...sides, [name]: parts };
      const isWhole = next.instrumented.length && next.instruments.length;
      for (const key in next) wait(key)(isWhole ? [] : next[key]);
      if (isWhole) setParts(next);
      else if (instruments.length) setParts({ instrumented: [], instruments: [] });
    };
    const textOf = (column) => formula.variableOf(column.name).text;
    return picker(name, label, sides[name], set, { hint, textOf });
  };
  return folding(
    t("panel"),
    picker("absorbed", t("absorbed"), absorbed, (parts) => setParts({ absorbed: parts }), {
      hint: t("absorbed_hint"),
    }),
    side("instrumented", t("instrumented"), t("instrumented_hint")),
    side("instruments", t("instruments"), t("instruments_hint")),
  );
});

add("check.tabs", {
  name: "group_effects",
  when: (fit) => Boolean(fit.absorbed || fit.random),
  view: () => card(null, result(about("group-effects"))),
});
