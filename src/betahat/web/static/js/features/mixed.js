// Rows that belong to groups: a mixed model's random intercepts and slopes.

import { bare } from "../columns.js";
import { checkbox, chips, selectField, toggled } from "../controls.js";
import { h } from "../dom.js";
import * as formula from "../formula.js";
import { folding } from "../layout.js";
import { modelOption, place } from "../options.js";
import { add } from "../places.js";
import { analysis, columns } from "../state.js";
import { t } from "../words.js";

/** `edit` makes the new random terms from the present ones. */
function editRandom(edit) {
  formula.editOutline((outline, next) =>
    formula.setParts(next, { random: edit(outline.random, outline) }),
  );
}

/** A column that names the groups leaves the predictors. */
function addGroup(quoted) {
  const { name } = columns().find((column) => column.quoted === quoted);
  editRandom((terms, outline) => {
    outline.terms = outline.terms.filter((term) => term.length > 1 || term[0].column !== name);
    return [...terms, formula.randomTerm({ text: quoted, columns: [name] }, [])];
  });
}

function setSlope(term, slope, isOn) {
  const slopes = toggled(term.slopes, slope, isOn);
  const renewed =
    slopes.length || term.intercept ? formula.randomTerm(term.group, slopes, term.intercept) : [];
  editRandom((terms) => terms.flatMap((old) => (old.text === term.text ? renewed : old)));
}

function slopesOf(term) {
  const predictors = analysis.outline.terms.filter((t) => t.length === 1).flat();
  const offered = new Map([...predictors, ...term.slopes].map((slope) => [slope.text, slope]));
  const boxes = [...offered.values()].map((slope) => {
    const label = t("random_slope", { slope: bare(slope.text), group: bare(term.group.text) });
    return checkbox(label, term.slopes.includes(slope), (isOn) => setSlope(term, slope, isOn));
  });
  const remove = () => editRandom((terms) => terms.filter(({ text }) => text !== term.text));
  return h("div", chips([term.text], remove), ...boxes);
}

place("model", "ml");

add("model.controls", () => {
  const { random } = analysis.outline;
  const isFree = ({ name, quoted }) =>
    !formula.isResponse(name) && !random.some(({ group }) => group.text === quoted);
  const offered = columns()
    .filter(isFree)
    .map(({ quoted, name }) => [quoted, name]);
  const first = ["", t(random.length ? "add_another" : "choose")];
  const hint = t("random_group_hint");
  return folding(
    t("mixed"),
    selectField("random_group", t("random_group"), [first, ...offered], "", addGroup, { hint }),
    ...random.map(slopesOf),
    (random.length > 0 || analysis.model.ml) && modelOption("ml"),
  );
});
