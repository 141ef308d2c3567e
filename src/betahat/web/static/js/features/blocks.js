// Hierarchical regression: the present model's terms, entered in blocks.

import { bare } from "../columns.js";
import { field, select } from "../controls.js";
import { laidOut } from "../documents.js";
import { h } from "../dom.js";
import { downloadBar } from "../downloads.js";
import { written } from "../formula.js";
import { answer, card } from "../layout.js";
import { about } from "../model.js";
import { add } from "../places.js";
import { analysis, choices } from "../state.js";
import { t } from "../words.js";

const MOST_BLOCKS = 6;

add("improve.tabs", { name: "blocks", view: blocks });

const text = (term) => term.map((variable) => variable.text).join(":");

function blocks() {
  const { outline } = analysis;
  const [choice, set] = choices("blocks", { steps: [] });
  const chosen = new Map(choice.steps);
  // An interaction comes a step after the terms that it is made of.
  const stepOf = (term) =>
    chosen.get(text(term)) ??
    (term.length > 1 ? Math.min(1 + Math.max(...term.map((v) => stepOf([v]))), MOST_BLOCKS) : 1);
  const steps = Array.from({ length: MOST_BLOCKS }, (_, place) => place + 1);
  const picker = (term, place) => {
    const take = (step) => set("steps")([...chosen.set(text(term), step)]);
    const options = steps.map((number) => [number, t("block_number", { number })]);
    return field(`block-${place}`, bare(text(term)), select(options, stepOf(term), take));
  };
  const [first, ...later] = steps
    .map((step) => outline.terms.filter((term) => stepOf(term) === step))
    .filter((terms) => terms.length);
  const results = () => {
    const added = later.map((terms) => `+ ${terms.map(text).join(" + ")}`);
    const formulas = [written({ ...outline, terms: first }), ...added];
    const asked = about("compare", { formula: null, formulas }, "blocks");
    return [answer(asked, laidOut), downloadBar("blocks", "compare")];
  };
  return card(
    null,
    h(".toolbar", outline.terms.map(picker)),
    later.length ? results() : h("p.hint", t("blocks_hint")),
  );
}
