// Step 4: whether the table can be trusted, and what it says.

import { button, field, segments, select, worded } from "../controls.js";
import { blocks, laidOut } from "../documents.js";
import { h } from "../dom.js";
import { about, model, setFormula } from "../formula.js";
import { icon } from "../icons.js";
import { answer, card, empty, heading, tabs, toast } from "../layout.js";
import { withFit } from "../needs.js";
import { figure } from "../plots.js";
import { query } from "../queries.js";
import { analysis, choices, link, path } from "../state.js";
import { t } from "../words.js";

const SIGNS = { ok: "done", warning: "problem", skipped: "close" };
const OF_TERMS = ["partial", "ccpr", "effects", "coefficients"];

export function check() {
  const parts = (fit) =>
    tabs({
      checks,
      plots: () => plots(fit),
      vif: () => card(null, answer(about("vif"), laidOut)),
      anova,
      means: () => means(fit),
      slopes: () => slopes(fit),
    });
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

function checks() {
  const asked = about("check");
  return answer(asked, ({ checks: found, titles, view }) => {
    const entry = ([key, { verdict, message, remedy }]) =>
      h(
        "li.card",
        { key, class: verdict, "data-check": key },
        h("h2", icon(SIGNS[verdict]), titles[key].name, h("span.badge", titles[key].verdict)),
        h("p", message),
        titles[key].advice && h("p", titles[key].advice),
        remedy && remedyButton(remedy, asked.pending),
      );
    const those = (warned) =>
      Object.entries(found).filter(([, c]) => (c.verdict === "warning") === warned);
    const tables = view.filter(({ key }) => ["checks", "fragile", "influential"].includes(key));
    return [
      h("ul.verdicts", [...those(true), ...those(false)].map(entry)),
      card(null, blocks(tables)),
    ];
  });
}

function remedyButton({ formula, options }, disabled) {
  const apply = () => {
    const merged = Object.entries({ ...analysis.options, ...options }).filter(
      ([, value]) => value !== null,
    );
    setFormula(formula ?? analysis.formula, { options: Object.fromEntries(merged) });
    toast(t("applied"));
  };
  const label = options?.vcov ? t("use_errors", { kind: options.vcov }) : t("apply_advice");
  return button(label, apply, { disabled });
}

function anova() {
  const [{ type }, set] = choices("anova", { type: 2 });
  const types = segments(
    "anova-type",
    t("anova_type"),
    worded("anova", [1, 2, 3]),
    type,
    set("type"),
  );
  return card(
    null,
    h(".toolbar", types),
    h("p.hint", t(`anova_${type}_hint`)),
    answer(about("anova", { type }), laidOut),
  );
}

const labelsOf = (variables) => variables.map(({ label }) => label);
const among = (labels, chosen) => (labels.includes(chosen) ? chosen : labels[0]);
const picker = (id, labels, value, set) =>
  field(
    id,
    t(id),
    select(
      labels.map((label) => [label, label]),
      value,
      set,
    ),
  );
const lacking = (text, step) =>
  empty(step, text, h("a.button", { href: link(step) }, t(`to_${step}`)));

function means({ variables }) {
  const factors = labelsOf(variables.filter(({ is_factor }) => is_factor));
  if (!factors.length) return lacking(t("means_need_factor"), "model");
  const [choice, set] = choices("means");
  const term = among(factors, choice.term);
  const partners = variables.find(({ label }) => label === term).crossed_with;
  const by = partners.includes(choice.by) ? choice.by : null;
  const splits = [["", t("averaged")], ...partners.map((label) => [label, label])];
  return card(
    null,
    h(
      ".toolbar",
      picker("means_of", factors, term, set("term")),
      partners.length > 0 && field("means_by", t("slope_by"), select(splits, by, set("by"))),
    ),
    answer(about("means", { term, by }), laidOut),
  );
}

function slopes({ variables }) {
  const crossed = variables.filter(
    ({ is_factor, crossed_with }) => !is_factor && crossed_with.length,
  );
  if (!crossed.length) return lacking(t("slopes_need_interaction"), "model");
  const [choice, set] = choices("slopes");
  const term = among(labelsOf(crossed), choice.term);
  const partners = crossed.find(({ label }) => label === term).crossed_with;
  const by = among(partners, choice.by);
  return card(
    null,
    h(
      ".toolbar",
      picker("slope_of", labelsOf(crossed), term, set("term")),
      picker("slope_by", partners, by, set("by")),
    ),
    answer(about("slopes", { term, by }), laidOut),
  );
}
