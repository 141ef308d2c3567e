// Hierarchical regression: the present model's terms, entered in blocks.

import { bare } from "../columns.js";
import { selectField } from "../controls.js";
import { h } from "../dom.js";
import { result } from "../downloads.js";
import { termText, written } from "../formula.js";
import { card } from "../layout.js";
import { about } from "../model.js";
import { add } from "../places.js";
import { analysis, choices } from "../state.js";
import { t } from "../words.js";

const MOST_BLOCKS = 6;

add("improve.tabs", { name: "blocks", view: blocks });

function blocks() {
  const { outline } = analysis;
  const [choice, set] = choices("blocks", { steps: [] });
  const chosen = new Map(choice.steps);
  // An interaction comes a step after the terms that it is made of.
  const stepOf = (term) =>
    chosen.get(termText(term)) ??
    (term.length > 1 ? Math.min(1 + Math.max(...term.map((v) => stepOf([v]))), MOST_BLOCKS) : 1);
  const steps = Array.from({ length: MOST_BLOCKS }, (_, place) => place + 1);
  const picker = (term, place) => {
    const take = (step) => set("steps")([...chosen.set(termText(term), step)]);
    const options = steps.map((number) => [number, t("block_number", { number })]);
    return selectField(`block-${place}`, bare(termText(term)), options, stepOf(term), take);
  };
  const [first, ...later] = steps
    .map((step) => outline.terms.filter((term) => stepOf(term) === step))
    .filter((terms) => terms.length);
  const results = () => {
    const added = later.map((terms) => `+ ${terms.map(termText).join(" + ")}`);
    const formulas = [written({ ...outline, terms: first }), ...added];
    return result(about("compare", { formula: null, formulas }, "blocks"));
  };
  return card(
    null,
    h(".toolbar", outline.terms.map(picker)),
    later.length ? results() : h("p.hint", t("blocks_hint")),
  );
}
