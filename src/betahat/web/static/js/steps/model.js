// Step 3: the model, and its table as it is built.

import { coefficients } from "../coefficients.js";
import { bare, formPicker, gapBadge, kindMark, nameAndLabel } from "../columns.js";
import { button, checkbox, field, named, searchable, selectField, textBox } from "../controls.js";
import { blocks } from "../documents.js";
import { h } from "../dom.js";
import * as formula from "../formula.js";
import { answer, card, empty, folding, heading, split } from "../layout.js";
import { columnsInRoles, fitted, hasModel, setModel } from "../model.js";
import { modelOption, place, unplaced } from "../options.js";
import { addedTo, drawnAt } from "../places.js";
import { setEntries } from "../reading.js";
import { saveButton } from "../saved.js";
import { analysis, columnNamed, columns, overview, settled } from "../state.js";
import { toast } from "../toast.js";
import { t } from "../words.js";

const LEVELS = [0.9, 0.95, 0.99].map((level) => [level, `${100 * level}%`]);

place("model", "weights", "level");

export function model() {
  const fit = hasModel() ? fitted() : {};
  const isOff = formula.isUnreadable();
  const pickers = [answer(overview(), variables), overview().data && drawnAt("model.controls")];
  return [
    heading("model", "check"),
    split(
      [
        isOff && wayBack(),
        h(".content", { class: isOff && "stale", inert: isOff }, pickers),
        options(),
      ],
      [editor(fit), hasModel() ? answer(fit, results, { errorShown: true }) : invitation()],
    ),
  ];
}

/** While the formula cannot be read, the pickers rest: a click would write over what was typed. */
function wayBack() {
  const { formula: last } = analysis.outline;
  const back = button(t(last ? "last_formula" : "clear_formula"), () =>
    setModel({ formula: last }),
  );
  return h("p.notice", t("mend_formula"), back);
}

const canBeResponse = (column) => addedTo("responses").some((suits) => suits(column));

/** A survey item with value labels is explained by its codes. */
async function pickResponse(name) {
  const needsCodes = !canBeResponse(columnNamed(name));
  if (needsCodes) {
    await setEntries("read_as", [name], ["number"]);
    await settled();
    toast(t("codes_used", { name }));
  }
  formula.setResponse(name);
}

function variables() {
  const { response } = analysis.outline;
  const responses = columns().filter((column) => canBeResponse(column) || column.has_codes);
  const chosen = columnNamed(response?.column);
  const offered = [...(response ? [] : [["", t("choose")]]), ...named(responses)];
  const value = response && (response.column ?? bare(response.text));
  const choose = selectField("response", t("response"), offered, value, pickResponse);
  const candidates = columns().filter(({ name }) => !formula.isResponse(name));
  const { box, found, shown, rest } = searchable("find-model", candidates);
  const parts = [...analysis.outline.offsets, ...formula.partsOf(analysis.outline)];
  const taken = [...columnsInRoles(), ...parts.flatMap((part) => part.columns)];
  const sensible = found.filter((column) => column.sensible && !taken.includes(column.name));
  const all = (list, included) => () =>
    formula.setPredictors(
      list.map(({ name }) => name),
      included,
    );
  return card(
    null,
    h(".paired", choose, chosen && formPicker(chosen)),
    drawnAt("model.response"),
    h(
      "fieldset",
      h("legend", t("predictors")),
      h(
        ".legend-tools",
        button(t("all"), all(sensible, true), { kind: "quiet", title: t("all_hint") }),
        button(t("untick_all"), all(found, false), { kind: "quiet" }),
      ),
      box,
      h("ul.predictors", shown.map(predictor)),
      rest,
    ),
  );
}

function predictor(column) {
  const used = formula.inModel(column.name);
  const label = [kindMark(column), nameAndLabel(column), gapBadge(column)];
  const set = (on) => formula.setPredictors([column.name], on);
  return h(
    "li",
    { key: column.name, class: used && "used" },
    checkbox(label, used, set, { "aria-label": column.name }),
    used && formPicker(column),
  );
}

function options() {
  const setIntercept = (on) => formula.editOutline((outline) => (outline.intercept = on));
  const others = unplaced();
  const ownWeights = (!analysis.reading.frequency && overview().data?.how_read.weights) || null;
  return folding(
    t("options"),
    drawnAt("model.options"),
    h(
      ".fields",
      modelOption("weights", {
        suits: ({ kind }) => kind === "number",
        unset: ownWeights && t("automatic_as", { found: ownWeights }),
      }),
      modelOption("level", { choices: LEVELS }),
    ),
    checkbox(t("intercept"), analysis.outline.intercept, setIntercept),
    others.length > 0 &&
      h(
        "details",
        { open: others.some((name) => name in analysis.model) },
        h("summary", t("more_options")),
        h(
          ".stack",
          others.map((name) => modelOption(name)),
        ),
      ),
  );
}

function editor({ error }) {
  const box = textBox(
    analysis.model.formula,
    (text) => setModel({ formula: text.trim() && text }),
    {
      tag: "textarea",
      rows: 1,
      class: "code",
      placeholder: t("formula_example"),
    },
  );
  return card(null, h(".editor", field("formula", t("formula"), box, { error }), saveButton()));
}

function invitation() {
  const { suggested_formula: suggested } = overview().data ?? {};
  const start = () => setModel({ formula: suggested });
  const offer = suggested && button(t("start_example"), start, { kind: "primary" });
  return empty("model", t("choose_response"), offer);
}

function results(fit) {
  const isTable = ({ key }) => key === "coefficients";
  const rest = fit.view.filter((block) => !isTable(block));
  return [
    h("dl.tiles", fit.headline.map(tile)),
    card(null, coefficients(fit.view.find(isTable).html, fit)),
    drawnAt("model.results", fit),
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
