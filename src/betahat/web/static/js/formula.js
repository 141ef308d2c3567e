// The formula as the pickers see it. The server reads a formula into an outline, and a click
// changes the outline and writes it out again. A variable of an outline is `{text, column,
// columns, form, reference}`, where only one that the pickers can write has a `form`.

import { addedTo } from "./places.js";
import { analysis, announce, change, columnNamed, isSettled, settled, tidy } from "./state.js";
import { toast } from "./toast.js";
import { settings, t } from "./words.js";

export const termText = (term) => term.map(({ text }) => text).join(":");
const uses = (term, name) => term.some(({ column }) => column === name);
export const inModel = (name) => analysis.outline.terms.some((term) => uses(term, name));
export const isResponse = (name) => analysis.outline.response?.column === name;

/** Whether the outline is that of the formula, which it is not while the formula has a fault. */
const isRead = () => analysis.outline.formula === (analysis.model.formula ?? "");
export const isUnreadable = () => !isRead() && isSettled();

export function written({ response, terms, intercept, rest }) {
  if (!response) return "";
  const right = [...(intercept ? [] : ["0"]), ...terms.map(termText)].join(" + ");
  return `${response.text} ~ ${right || "1"}${rest}`;
}

/** The names of the forms that suit a column. */
export function formsOf({ name, kind, problem }) {
  if (problem) return ["plain", "category"];
  const suits = ([, form]) => form.kinds.includes(kind) && (form.response || !isResponse(name));
  return Object.entries(settings.forms)
    .filter(suits)
    .filter(([, form]) => !form.needs_time || analysis.model.time)
    .map(([form]) => form);
}

/** `reference` is a level as a formula spells it. */
function spelled(name, form = "plain", reference = null) {
  const { quoted } = columnNamed(name);
  const template = reference ? `C({}, ref=${reference})` : settings.forms[form].template;
  const text = template.replace("{}", () => quoted);
  return { text, column: name, columns: [name], form, reference };
}

/** A column as the model has it, or else as it would enter. */
export function variableOf(name, { outline, remembered } = analysis) {
  const isIt = (variable) => variable?.column === name;
  const inTerms = outline.terms.find((term) => term.some(isIt))?.find(isIt);
  return [outline.response, inTerms].find(isIt) ?? remembered.find(isIt) ?? spelled(name);
}

export const hasLevels = ({ kind }) => kind === "text" || kind === "boolean";
export const isFactor = (column) =>
  hasLevels(column) || variableOf(column.name).form === "category";

function remember(next, variable) {
  next.remembered = next.remembered.filter(({ column }) => column !== variable.column);
  if (variable.form !== "plain" || variable.reference) next.remembered.push(variable);
}

/** Changes the outline and writes the formula. A typed formula that has a fault is left alone. */
export async function editOutline(edit) {
  if (!isRead()) await settled();
  if (!isRead()) return toast(t("mend_formula"));
  await change((next) => {
    edit(next.outline, next);
    Object.assign(next.outline, { formula: written(next.outline), has_dot: false });
    next.model = tidy({ ...next.model, formula: next.outline.formula });
  });
}

/** Takes columns out of the terms, and gives the other terms that had to go with them. */
function withdraw(next, names) {
  const { outline } = next;
  const others = [];
  for (const name of names) {
    const own = variableOf(name, next);
    const leaving = outline.terms.filter((term) => uses(term, name));
    if (leaving.length) remember(next, own);
    outline.terms = outline.terms.filter((term) => !leaving.includes(term));
    others.push(...leaving.map(termText).filter((text) => text !== own.text));
  }
  return others;
}

const tellOf = (terms) => terms.length && announce(t("also_removed", { terms: terms.join(", ") }));

export async function setResponse(name) {
  let gone = [];
  await editOutline((outline, next) => {
    const own = name && variableOf(name, next);
    gone = name ? withdraw(next, [name]) : [];
    outline.response = !name ? null : settings.forms[own.form]?.response ? own : spelled(name);
    for (const follow of addedTo("response.picked")) follow(columnNamed(name), next);
  });
  tellOf(gone);
}

export async function setPredictors(names, included) {
  let gone = [];
  await editOutline((outline, next) => {
    if (!included) {
      gone = withdraw(next, names);
      // Clearing them all at once starts a new model, which no search chose.
      if (names.length > 1 && !outline.terms.length) delete next.model.searched;
      return;
    }
    const absent = names.filter((name) => !outline.terms.some((term) => uses(term, name)));
    outline.terms.push(...absent.map((name) => [variableOf(name, next)]));
    outline.terms.sort((a, b) => a.length - b.length);
  });
  tellOf(gone);
}

export function addInteraction(names) {
  editOutline((outline, next) => {
    const term = names.map((name) => variableOf(name, next));
    const has = (wanted) =>
      outline.terms.some(
        (other) =>
          other.length === wanted.length &&
          wanted.every(({ text }) => other.some((variable) => variable.text === text)),
      );
    outline.terms.push(...[...term.map((variable) => [variable]), term].filter((t) => !has(t)));
    outline.terms.sort((a, b) => a.length - b.length);
  });
}

export function removeTerm(text) {
  editOutline((outline) => (outline.terms = outline.terms.filter((t) => termText(t) !== text)));
}

/** Sets how a column enters this model and any later one. */
export function treat(name, form, reference = null) {
  editOutline((outline, next) => {
    const [before, after] = [variableOf(name, next), spelled(name, form, reference)];
    const renewed = (old) => (old?.text === before.text ? after : old);
    remember(next, after);
    outline.response = renewed(outline.response);
    outline.terms = outline.terms.map((term) => term.map(renewed));
  });
}
