// Step 5: better models, and how well a model predicts rows that it has not seen.

import {
  button,
  checkbox,
  field,
  iconButton,
  named,
  numberBox,
  select,
  worded,
} from "../controls.js";
import { blocks, fragment, laidOut } from "../documents.js";
import { h } from "../dom.js";
import { about, setFormula, termText, widened } from "../formula.js";
import { answer, card, empty, heading, noteList, split, tabs, toast } from "../layout.js";
import { withFit } from "../needs.js";
import { query } from "../queries.js";
import { discard, isPresent, restore, saveButton, withoutId } from "../saved.js";
import { analysis, choices, columns, path, state } from "../state.js";
import { t } from "../words.js";

const METHODS = ["forward", "backward", "both", "best"];
const CRITERIA = ["aic", "aicc", "bic", "mse", "adj_r2", "cp", "cv", "p"];
const SCHEMES = ["folds", "loo", "holdout", "group", "time"];
const RESAMPLES = 200;
const MOST_KEPT = 60;

export function improve() {
  const fitting = (view) => () => withFit(view);
  return [
    heading("improve", "predict"),
    tabs({
      suggest: fitting(suggestions),
      select: fitting(selection),
      validate: fitting(validation),
      saved,
    }),
  ];
}

function apply(formula, how) {
  setFormula(formula, how);
  toast(t("applied"));
}

function suggestions() {
  const asked = about("suggest");
  const offer = ({ formula, reason }, gain) =>
    h(
      "li",
      h("div", h("span", reason), h("code", formula), h("span.gain", gain)),
      button(t("apply"), () => apply(formula), { disabled: asked.pending }),
    );
  const view = ({ suggestions: found, gains, notes }) => [
    found.length
      ? h(
          "ul.offers",
          found.map((each, place) => offer(each, gains[place])),
        )
      : h("p.notice", t("no_suggestion")),
    noteList(notes),
  ];
  return card(null, h("p.hint", t("suggest_hint")), answer(asked, view));
}

function selection() {
  const defaults = {
    method: "forward",
    criterion: "aic",
    wide: false,
    keep: [],
    holdout: false,
    stability: false,
  };
  const [choice, set] = choices("select", defaults);
  const terms = analysis.outline.terms.map(termText);
  const keep = choice.keep.filter((term) => terms.includes(term));
  const asked = about("select", {
    formula: choice.wide ? widened() : analysis.formula,
    method: choice.method,
    criterion: choice.criterion,
    keep,
    holdout: choice.holdout ? 0.3 : null,
    stability: choice.stability ? RESAMPLES : null,
  });
  const kept = (term) =>
    checkbox(term, keep.includes(term), (on) =>
      set("keep")(on ? [...keep, term] : keep.filter((k) => k !== term)),
    );
  const tick = (name) =>
    checkbox(t(`select_${name}`), choice[name], set(name), { hint: t(`select_${name}_hint`) });
  const controls = card(
    null,
    field("method", t("method"), select(worded("method", METHODS), choice.method, set("method"))),
    field(
      "criterion",
      t("criterion"),
      select(worded("criterion", CRITERIA), choice.criterion, set("criterion")),
    ),
    h("div", ["wide", "holdout", "stability"].map(tick)),
    terms.length > 0 &&
      h(
        "details",
        h("summary", t("always_keep", { count: keep.length })),
        terms.slice(0, MOST_KEPT).map(kept),
      ),
  );
  const view = ({ fit: { formula, notes }, view: laid }) => {
    const inUse = analysis.selected === formula && analysis.formula === formula;
    const use = button(
      t(inUse ? "in_use" : "use_model"),
      () => apply(formula, { selected: true }),
      {
        kind: "primary",
        disabled: inUse || asked.pending,
      },
    );
    const verdict = laid.filter(({ key }) => key === "paragraph");
    const rest = laid.filter(({ key }) => !["paragraph", "statistics", "residuals"].includes(key));
    return [
      card(
        null,
        h("ul.offers", h("li", h("div", h("strong", t("chosen_model")), h("code", formula)), use)),
        blocks(verdict),
        noteList(notes.filter(({ code }) => code === "selected")),
      ),
      card(null, laidOut({ view: rest })),
    ];
  };
  return split(controls, answer(asked, view));
}

function validation() {
  const [choice, set] = choices("validate", {
    scheme: "folds",
    folds: 10,
    percent: 30,
    seed: null,
  });
  const { scheme } = choice;
  const byColumn = scheme === "group" || scheme === "time";
  const candidates = columns().filter(
    ({ kind }) => scheme === "group" || kind === "number" || kind === "date",
  );
  const column = candidates.find(({ name }) => name === choice[scheme])?.name;
  const { folds, percent, repeats, seed } = choice;
  const request = {
    folds: { folds, seed },
    loo: { folds: "loo" },
    holdout: { holdout: (percent ?? 30) / 100, repeats, seed },
  }[scheme] ?? { [scheme]: column };
  const number = (name, more) => field(name, t(name), numberBox(choice[name], set(name), more));
  const controls = card(
    null,
    field("scheme", t("scheme"), select(worded("scheme", SCHEMES), scheme, set("scheme")), {
      hint: t(`scheme_${scheme}_hint`),
    }),
    byColumn
      ? field(
          "split-column",
          t("column"),
          select([["", t("choose")], ...named(candidates)], column, set(scheme)),
        )
      : h(
          ".fields",
          scheme === "folds" && number("folds", { min: 2 }),
          scheme === "holdout" && number("percent", { min: 1, max: 99 }),
          scheme === "holdout" && number("repeats", { min: 1, placeholder: 1 }),
          scheme !== "loo" && number("seed", { min: 0, placeholder: t("automatic") }),
        ),
  );
  const results =
    byColumn && !column
      ? empty("improve", t("choose_column"))
      : card(null, answer(about("validate", request), laidOut));
  return split(controls, results);
}

function saved() {
  const { models } = state.dataset;
  const entry = (model, place) =>
    h(
      "li",
      { key: model.id },
      h(
        "div",
        h("span", h("strong", `(${place + 1}) `), model.formula),
        h("code", optionsOf(model)),
      ),
      h(
        ".actions",
        button(t(isPresent(model) ? "in_use" : "use_model"), () => restore(model), {
          disabled: isPresent(model),
        }),
        iconButton("trash", t("remove_named", { name: `(${place + 1})` }), () => discard(model)),
      ),
    );
  const list = card(
    null,
    models.length > 0 && h("ul.offers", models.map(entry)),
    h(".actions", saveButton(t("save_present")), models.length < 2 && h("p.hint", t("saved_hint"))),
  );
  return [list, models.length > 1 && card(null, sideBySide(models.map(withoutId)))];
}

function optionsOf({ id, formula, selected, ...options }) {
  return Object.entries(options)
    .map(([name, value]) => `${name} = ${value}`)
    .join(", ");
}

/** Only models with the same options can be fitted to the same rows and tested against each other. */
function sideBySide(models) {
  const [first, ...beside] = models;
  if (beside.every((model) => optionsOf(model) === optionsOf(first))) {
    const { formula, selected, ...options } = first;
    const body = { ...options, formulas: models.map((model) => model.formula) };
    return [
      answer(query("compare", path("compare"), body, { view: true }), laidOut),
      models.some((model) => model.selected) && noteList([{ message: t("some_selected") }]),
    ];
  }
  const shown = query("beside", path("tables"), { ...first, beside });
  return [h("p.hint", t("options_differ")), answer(shown, ({ html }) => fragment(html))];
}
