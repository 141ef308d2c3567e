// The two ways to state a model, kept in step: clicks write the formula, and a typed formula is
// read by the server into an outline, which the pickers show. A variable of an outline is
// `{text, column, form, reference}`, where only one that the pickers can write has a `form`.

import { call } from "./api.js";
import { query, run, slot } from "./queries.js";
import { analysis, change, columns, path } from "./state.js";

const WRAPPERS = {
  plain: (name) => name,
  category: (name) => `C(${name})`,
  log: (name) => `log(${name})`,
  log1p: (name) => `log1p(${name})`,
  sqrt: (name) => `sqrt(${name})`,
  curve: (name) => `poly(${name}, 2)`,
  spline: (name) => `bs(${name}, df=5)`,
  month: (name) => `month(${name})`,
  weekday: (name) => `weekday(${name})`,
  year: (name) => `year(${name})`,
};
const RESPONSE_FORMS = ["plain", "log", "log1p", "sqrt"];
const FORMS = {
  number: ["plain", "category", "log", "log1p", "sqrt", "curve", "spline"],
  date: ["plain", "month", "weekday", "year"],
};

export function formsOf(column) {
  if (column.problem) return ["plain", "category"];
  const isResponse = analysis.outline.response?.column === column.name;
  return isResponse && column.kind === "number"
    ? RESPONSE_FORMS
    : (FORMS[column.kind] ?? ["plain"]);
}

export function formOf(name, of = analysis) {
  return of.forms.find((entry) => entry.column === name) ?? { column: name, form: "plain" };
}

export const hasLevels = ({ kind }) => kind === "text" || kind === "boolean";
export const isFactor = (column) => hasLevels(column) || formOf(column.name).form === "category";

const columnNamed = (name) => columns().find((column) => column.name === name);

function variable(name, of) {
  const { form, reference } = formOf(name, of);
  const { quoted } = columnNamed(name);
  const text = reference ? `C(${quoted}, ref=${reference})` : WRAPPERS[form](quoted);
  return { text, column: name, form, reference };
}

function setForm(next, entry) {
  next.forms = [...next.forms.filter(({ column }) => column !== entry.column), entry];
}

export const termText = (term) => term.map(({ text }) => text).join(":");
const uses = (term, name) => term.some(({ column }) => column === name);
export const inModel = (name) => analysis.outline.terms.some((term) => uses(term, name));

function written({ response, terms, intercept }) {
  if (!response) return "";
  const right = [...(intercept ? [] : ["0"]), ...terms.map(termText)].join(" + ");
  return `${response.text} ~ ${right || "1"}`;
}

let reading = null;

/** Changes the outline, once a formula typed just before has been read, and writes the formula. */
async function edit(changeOutline) {
  if (slot("outline").pending) await reading;
  change((next) => {
    changeOutline(next.outline, next);
    next.formula = next.outline.formula = written(next.outline);
  });
}

export function setResponse(name) {
  edit((outline, next) => {
    if (!RESPONSE_FORMS.includes(formOf(name, next).form) || formOf(name, next).reference) {
      setForm(next, { column: name, form: "plain" });
    }
    outline.response = name ? variable(name, next) : null;
    outline.terms = outline.terms.filter((term) => !uses(term, name));
  });
}

export function setPredictors(names, included) {
  edit((outline, next) => {
    for (const name of names) {
      if (!included) outline.terms = outline.terms.filter((term) => !uses(term, name));
      else if (!outline.terms.some((term) => uses(term, name))) {
        outline.terms.push([variable(name, next)]);
      }
    }
    outline.terms.sort((a, b) => a.length - b.length);
  });
}

export function addInteraction(names) {
  edit((outline, next) => {
    const own = (name) => outline.terms.find((term) => term.length === 1 && uses(term, name));
    for (const name of names) if (!own(name)) outline.terms.push([variable(name, next)]);
    const term = names.map((name) => own(name)[0]);
    const same = (other) => other.length === term.length && names.every((n) => uses(other, n));
    if (!outline.terms.some(same)) outline.terms.push(term);
  });
}

export function removeTerm(text) {
  edit((outline) => (outline.terms = outline.terms.filter((term) => termText(term) !== text)));
}

export function setIntercept(intercept) {
  edit((outline) => (outline.intercept = intercept));
}

/** Sets how a column enters any model. `reference` is a level as a formula spells it. */
export function treat(name, form, reference = null) {
  edit((outline, next) => {
    const before = formOf(name, next).form;
    setForm(next, { column: name, form, reference });
    const renewed = (old) =>
      old?.column === name && old.form === before ? variable(name, next) : old;
    outline.response = renewed(outline.response);
    outline.terms = outline.terms.map((term) => term.map(renewed));
  });
}

/** Takes a formula as typed or offered. One that a search `selected` carries a note while it stands. */
export function setFormula(formula, { options = analysis.options, selected = false } = {}) {
  change((next) => Object.assign(next, { formula, options }, selected && { selected: formula }));
  followFormula();
}

/** Brings the outline up to the formula, if it is behind. */
export function followFormula() {
  const { formula, outline } = analysis;
  if (formula === outline.formula || slot("outline").formula === formula) return;
  slot("outline").formula = formula;
  const body = model();
  const empty = { response: null, terms: [], intercept: true };
  const ask = (options) =>
    hasModel() ? call("POST", path("outline"), { ...options, body }) : empty;
  reading = run("outline", ask).then((read) => {
    if (read) slot("outline").formula = null;
    if (read && analysis.formula === formula) {
      change((next) => adoptOutline(next, { ...read, formula }), { undoable: false });
    }
  });
}

function adoptOutline(next, outline) {
  next.outline = outline;
  const variables = [outline.response ?? {}, ...outline.terms.flat()].filter(({ form }) => form);
  for (const each of variables.reverse()) {
    const { column, reference } = each;
    if (hasLevels(columnNamed(column) ?? {})) each.form = "plain";
    setForm(next, { column, form: each.form, reference });
  }
}

/** The formula with the other columns added, each as Prepare treats it. */
export function widened() {
  const { outline, options } = analysis;
  const taken = [outline.response?.column, options.weights, options.cluster];
  const others = columns().filter(
    ({ name, sensible }) => sensible && !taken.includes(name) && !inModel(name),
  );
  return written({
    ...outline,
    terms: [...outline.terms, ...others.map(({ name }) => [variable(name, analysis)])],
  });
}

export const hasModel = () => analysis.formula.trim() !== "";

/** The body of a request about the present model. */
export function model(more = {}) {
  const { formula, options, selected } = analysis;
  return { formula, ...options, ...(selected === formula && { selected: true }), ...more };
}

/** The slot with the library's answer about the present model, and the view of it. */
export const about = (subject, more, name = subject) =>
  query(name, path(subject), model(more), { view: true });

export const fitted = () => about("fit");
