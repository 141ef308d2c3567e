// Step 3: the model, and its table as it is built.

import { coefficients } from "../coefficients.js";
import { formPicker, gapBadge, kindMark } from "../columns.js";
import * as controls from "../controls.js";
import { blocks } from "../documents.js";
import { h } from "../dom.js";
import * as formula from "../formula.js";
import { answer, card, empty, folding, heading, split } from "../layout.js";
import { saveButton } from "../saved.js";
import { analysis, choices, columns, overview, setOptions } from "../state.js";
import { t } from "../words.js";

const { button, checkbox, field, iconButton, named, numberBox, select, textBox, worded } = controls;
const OWN_OPTIONS = ["weights", "vcov", "lags", "cluster", "level"];

export function model() {
  const fit = formula.hasModel() ? formula.fitted() : {};
  const errorOf = (option) => fit.error?.option === option && fit.error;
  return [
    heading("model", "check"),
    split(
      [answer(overview(), variables), interactions(), options(errorOf)],
      [editor(fit), formula.hasModel() ? answer(fit, results, { errorShown: true }) : invitation()],
    ),
  ];
}

function variables() {
  const { response } = analysis.outline;
  const responses = columns().filter(({ kind }) => ["number", "boolean"].includes(kind));
  const chosen = responses.find(({ name }) => name === response?.column);
  const choose = select(
    [["", t("choose")], ...named(responses)],
    response?.column ?? response?.text,
    formula.setResponse,
  );
  const candidates = columns().filter(({ name }) => name !== response?.column);
  const { box, found, shown, rest } = controls.searchable("find-model", candidates);
  const { weights, cluster } = analysis.options;
  const sensible = found.filter(
    (column) => column.sensible && ![weights, cluster].includes(column.name),
  );
  const all = (list, included) => () =>
    formula.setPredictors(
      list.map(({ name }) => name),
      included,
    );
  return card(
    null,
    h(".paired", field("response", t("response"), choose), chosen && formPicker(chosen)),
    h(
      "fieldset",
      h("legend", t("predictors")),
      h(
        ".legend-tools",
        button(t("all"), all(sensible, true), { kind: "quiet", title: t("all_hint") }),
        button(t("none"), all(found, false), { kind: "quiet" }),
      ),
      box,
      h("ul.predictors", shown.map(predictor)),
      rest,
    ),
  );
}

function predictor(column) {
  const used = formula.inModel(column.name);
  const label = [kindMark(column), h("span.name", column.name), gapBadge(column)];
  const set = (on) => formula.setPredictors([column.name], on);
  return h(
    "li",
    { key: column.name, class: used && "used" },
    checkbox(label, used, set, { "aria-label": column.name }),
    used && formPicker(column),
  );
}

function interactions() {
  const { terms, response } = analysis.outline;
  const [choice, set] = choices("interaction");
  const candidates = columns().filter(({ name }) => name !== response?.column);
  const ordered = [true, false].flatMap((used) =>
    candidates.filter(({ name }) => formula.inModel(name) === used),
  );
  const pair = [choice.first, choice.second].map(
    (name) => candidates.some((c) => c.name === name) && name,
  );
  const picker = (which, value) =>
    select(
      [["", t("choose")], ...named(ordered)],
      value || "",
      set(which),
    )({ "aria-label": t(`${which}_column`) });
  const add = () => {
    formula.addInteraction(pair);
    for (const which of ["first", "second"]) set(which)("");
  };
  const chip = (text) =>
    h(
      "li",
      { key: text },
      h("code", text),
      iconButton("close", t("remove_named", { name: text }), () => formula.removeTerm(text)),
    );
  const special = terms.filter(
    (term) => term.length > 1 || term[0].form !== formula.formOf(term[0].column).form,
  );
  return folding(
    t("interactions"),
    h(
      ".crossing",
      picker("first", pair[0]),
      h("span", { "aria-hidden": true }, "×"),
      picker("second", pair[1]),
      button(t("add"), add, {
        disabled: !pair.every(Boolean) || pair[0] === pair[1],
        "aria-label": t("add_interaction"),
      }),
    ),
    special.length > 0
      ? h("ul.chips", special.map(formula.termText).map(chip))
      : h("p.hint", t("interactions_hint")),
  );
}

function options(errorOf) {
  const { weights, vcov = "classical", lags, cluster, level = 0.95 } = analysis.options;
  const [{ clustered }, set] = choices("errors");
  const kind = cluster || (clustered && vcov === "classical") ? "cluster" : vcov;
  const setKind = (to) => {
    set("clustered")(to === "cluster");
    setOptions({
      vcov: ["cluster", "classical"].includes(to) ? null : to,
      cluster: null,
      lags: null,
    });
  };
  const option = (name, control, hint) =>
    field(name, t(name), control, { hint, error: errorOf(name) });
  const setter = (name) => (value) => setOptions({ [name]: value });
  const kinds = worded("vcov", ["classical", "HC3", "HC2", "HC1", "HC0", "HAC", "cluster"]);
  const numbers = named(columns().filter((column) => column.kind === "number"));
  const levels = [
    [0.9, "90%"],
    [0.95, "95%"],
    [0.99, "99%"],
  ];
  return folding(
    t("options"),
    option(
      "vcov",
      select(kinds, kind, setKind),
      t(`vcov_${kind.startsWith("HC") ? "HC" : kind}_hint`),
    ),
    kind === "cluster" &&
      option(
        "cluster",
        select([["", t("choose")], ...named(columns())], cluster, setter("cluster")),
      ),
    kind === "HAC" &&
      option("lags", numberBox(lags, setter("lags"), { min: 0, placeholder: t("automatic") })),
    h(
      ".fields",
      option("weights", select([["", t("no_weights")], ...numbers], weights, setter("weights"))),
      option(
        "level",
        select(levels, level, (to) => setter("level")(to === 0.95 ? null : to)),
      ),
    ),
    checkbox(t("intercept"), analysis.outline.intercept, formula.setIntercept),
  );
}

function editor({ error }) {
  const box = textBox(analysis.formula, (text) => formula.setFormula(text), {
    tag: "textarea",
    rows: 1,
    class: "code",
    placeholder: t("formula_example"),
  });
  const elsewhere = OWN_OPTIONS.includes(error?.option);
  return card(
    null,
    h(".editor", field("formula", t("formula"), box, { error: !elsewhere && error }), saveButton()),
    elsewhere && h("p.error", t("see_option", { name: t(error.option) })),
  );
}

function invitation() {
  const { suggested_formula: suggested } = overview().data ?? {};
  const start =
    suggested &&
    button(t("start_example"), () => formula.setFormula(suggested), { kind: "primary" });
  return empty("model", t("choose_response"), start);
}

function results(fit) {
  const isTable = ({ key }) => key === "coefficients";
  const rest = fit.view.filter((block) => !isTable(block));
  return [
    h("dl.tiles", fit.headline.map(tile)),
    card(null, coefficients(fit.view.find(isTable).html, fit)),
    card(null, blocks(rest)),
  ];
}

function tile({ key, label, value, help }) {
  return h(
    "div",
    { "data-key": key },
    h("dt", h("span", { "data-tip": help, tabindex: 0 }, label)),
    h("dd", value),
  );
}
