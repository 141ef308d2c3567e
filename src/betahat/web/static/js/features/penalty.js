// Ridge, lasso and elastic net: a tab of Improve, and the same controls among the model's options.

import { numberField, selectField } from "../controls.js";
import { laidOut } from "../documents.js";
import { h } from "../dom.js";
import { answer, card, split } from "../layout.js";
import { about, fitted, hasParts, plot, setModel } from "../model.js";
import { withFit } from "../needs.js";
import { modelOption, place } from "../options.js";
import { add } from "../places.js";
import { figure } from "../plots.js";
import { analysis } from "../state.js";
import { declared, t } from "../words.js";

const NO_ERRORS = { vcov: null, cluster: null, lags: null };
const RULES = ["cv", "1se", "given"];

place("model", "penalty", "mix", "strength");
add("model.options", controls);
add("improve.tabs", {
  name: "penalty",
  view: () => split(card(null, controls()), shrunk()),
  when: () => !hasParts(),
});

function controls() {
  const { penalty, strength = "cv" } = analysis.model;
  const rule = typeof strength === "number" ? "given" : strength;
  const setPenalty = (to) =>
    setModel({ penalty: to, mix: null, strength: null, ...(to && NO_ERRORS) });
  // A given strength starts from the one that is in use.
  const inUse = () => Number((about("fit").data?.statistics.strength ?? 1).toPrecision(3));
  const setRule = (to) => setModel({ strength: to === "given" ? inUse() : to });
  const rules = RULES.map((each) => [each, t(`strength_${each}`)]);
  return [
    modelOption("penalty", { unset: t("none"), set: setPenalty, hint: t("penalty_hint") }),
    penalty === "elastic" && modelOption("mix"),
    penalty && selectField("strength-rule", t("strength_rule"), rules, rule, setRule),
    rule === "given" &&
      numberField("strength", declared("strength").label, strength, (to) =>
        setModel({ strength: to }),
      ),
  ];
}

function shrunk() {
  if (!analysis.model.penalty) return card(null, h("p.notice", t("no_penalty")));
  const plots = () => ["error", "path"].map((kind) => answer(plot(kind), figure));
  const tables = ({ view }) =>
    laidOut({ view: view.filter(({ key }) => ["coefficients", "statistics"].includes(key)) });
  return withFit(() => [card(null, plots()), card(null, answer(fitted(), tables))]);
}
