// A search among terms. The model that it chose keeps the record of it, as `searched`.

import { bare } from "../columns.js";
import { button, checkbox, toggled } from "../controls.js";
import { blocks, laidOut } from "../documents.js";
import { h } from "../dom.js";
import { downloadBar } from "../downloads.js";
import { inModel, isResponse, termText, variableOf, written } from "../formula.js";
import { answer, card, noteList, offer, split } from "../layout.js";
import { about, applyAdvice, columnsInRoles } from "../model.js";
import { withFit } from "../needs.js";
import { optionField, place } from "../options.js";
import { add } from "../places.js";
import { analysis, choices, columns, equal } from "../state.js";
import { declared, t } from "../words.js";

const DEFAULTS = { wide: false, keep: [], holdout: false, stability: false };
const RESAMPLES = 200;
const HELD_OUT = 0.3;
const MOST_KEPT = 60;

place("improve", "searched");
const hasLikelihood = () => !analysis.outline.instruments.length;
add("improve.tabs", { name: "select", view: () => withFit(selection), when: hasLikelihood });

/** The formula with the other columns added, each as Prepare treats it. */
function widened() {
  const { outline } = analysis;
  const taken = columnsInRoles();
  const others = columns().filter(
    ({ name, sensible }) =>
      sensible && !taken.includes(name) && !isResponse(name) && !inModel(name),
  );
  const terms = [...outline.terms, ...others.map(({ name }) => [variableOf(name)])];
  return written({ ...outline, terms });
}

function selection() {
  const { formula: present, searched, penalty } = analysis.model;
  const [chosen, set] = choices("select", DEFAULTS);
  // A penalized model has no likelihood and no tests, so only its predictions can judge it.
  const choice = penalty ? { ...chosen, criterion: "cv" } : chosen;
  // A search among its own winners would say nothing, so a chosen model shows the search behind it.
  const behind = choice.afresh !== present && searched?.candidates;
  const own = analysis.outline.terms.map(termText);
  const keep = choice.keep.filter((term) => (behind || own).includes(term));
  const byP = choice.criterion === "p";
  const request = {
    formula: behind || (choice.wide ? widened() : present),
    method: choice.method,
    criterion: choice.criterion,
    keep,
    enter: byP ? choice.enter : null,
    remove: byP ? choice.remove : null,
    holdout: choice.holdout ? HELD_OUT : null,
  };
  const stability = choice.stability ? RESAMPLES : null;
  const asked = about("select", { ...request, stability, searched: null });
  const { selected = [], discarded = [] } = asked.data ?? {};
  const terms = behind ? [...selected, ...discarded].sort() : own;

  const option = (name) => {
    const isOffered = ([each]) => !(penalty && name === "criterion") || each === "cv";
    const offered = declared(name, "select").choices.filter(isOffered);
    return optionField(name, choice[name], set(name), { command: "select", choices: offered });
  };
  const kept = (term) =>
    checkbox(bare(term), keep.includes(term), (on) => set("keep")(toggled(keep, term, on)));
  const tick = (name) =>
    checkbox(t(`select_${name}`), choice[name], set(name), { hint: t(`select_${name}_hint`) });
  const controls = card(
    null,
    ["method", "criterion"].map(option),
    byP && h(".fields", ["enter", "remove"].map(option)),
    h("div", [!behind && "wide", "holdout", "stability"].filter(Boolean).map(tick)),
    terms.length > 0 &&
      h(
        "details",
        h("summary", t("always_keep", { count: keep.length })),
        terms.slice(0, MOST_KEPT).map(kept),
      ),
    behind &&
      h(
        "p.notice",
        t("search_behind"),
        button(t("search_afresh"), () => set("afresh")(present)),
      ),
  );

  const view = ({ fit: { formula, notes, options }, view: laid }) => {
    const inUse = present === formula && equal(searched, options.searched);
    const use = async () => {
      await applyAdvice({ formula, searched: options.searched });
      set("afresh")(null);
    };
    const label = t(inUse ? "in_use" : "use_model");
    const take = button(label, use, { kind: "primary", disabled: inUse || asked.pending });
    const rest = laid.filter(({ key }) => !["paragraph", "statistics", "residuals"].includes(key));
    return [
      card(
        null,
        h("ul.offers", offer([h("strong", t("chosen_model")), h("code", formula)], take)),
        blocks(laid.filter(({ key }) => key === "paragraph")),
        noteList(notes.filter(({ code }) => code === "selected")),
      ),
      card(null, laidOut({ view: rest }), downloadBar(asked)),
    ];
  };
  return split(controls, answer(asked, view));
}
