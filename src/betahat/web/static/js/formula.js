// The formula as the pickers see it. The server reads a formula into an outline, and a click
// changes the outline and writes it out again. A variable of an outline is `{text, column,
// columns, form, reference}`, where only one that the pickers can write has a `form`.

import { addedTo } from "./places.js";
import {
  analysis,
  announce,
  change,
  columnNamed,
  columns,
  isSettled,
  settled,
  tidy,
} from "./state.js";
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

const EXPOSURE = / \+ offset\(log\((`[^`]+`|[^()\s]+)\)\)/;

/** The column, as a formula spells it, whose logarithm is the offset. */
export const exposureOf = ({ rest }) => rest.match(EXPOSURE)?.[1];

export function setExposure(outline, quoted) {
  outline.rest = (quoted ? ` + offset(log(${quoted}))` : "") + outline.rest.replace(EXPOSURE, "");
}

export function randomTerm(group, slopes, intercept = true) {
  const text = `(${[Number(intercept), ...slopes].join(" + ")} | ${group})`;
  return { group, slopes, intercept, text };
}

function writtenParts({ random = [], absorbed = [], instrumented = [], instruments = [] }) {
  const sum = (texts) => texts.join(" + ");
  const stages = instruments.length ? `${sum(instrumented)} ~ ${sum(instruments)}` : "";
  const bars = [sum(absorbed), stages].map((part) => part && ` | ${part}`);
  return [...random.map(({ text }) => ` + ${text}`), ...bars].join("");
}

/** Changes the random terms or what stands behind the bars. Instruments need both their sides. */
export function setParts({ outline, model }, parts) {
  const offsets = outline.rest.slice(0, outline.rest.length - writtenParts(outline).length);
  Object.assign(outline, parts);
  if (!outline.instrumented?.length || !outline.instruments?.length)
    Object.assign(outline, { instrumented: [], instruments: [] });
  if (!outline.random?.length) delete model.ml;
  outline.rest = offsets + writtenParts(outline);
}

const NAMES = /`[^`]+`|"[^"]*"|'[^']*'|[\p{L}\p{N}_.]+\(?/gu;

const mentions = (text, { quoted }) => text.match(NAMES)?.includes(quoted);

/** Takes a column out of the random terms and the bars, and gives what went. */
function withdrawFromParts(next, name) {
  const { random = [], absorbed = [], instrumented = [], instruments = [] } = next.outline;
  const isOther = (text) => !mentions(text, columnNamed(name));
  const all = ({ random = [], absorbed = [], instrumented = [], instruments = [] }) =>
    [random.map(({ text }) => text), absorbed, instrumented, instruments].flat();
  const before = all(next.outline);
  setParts(next, {
    random: random
      .map(({ group, slopes, intercept }) => randomTerm(group, slopes.filter(isOther), intercept))
      .filter(({ group, slopes, intercept }) => isOther(group) && (intercept || slopes.length)),
    absorbed: absorbed.filter(isOther),
    instrumented: instrumented.filter(isOther),
    instruments: instruments.filter(isOther),
  });
  return before.filter((text) => !all(next.outline).includes(text));
}

/** Whether a column stands behind a bar by itself, and so cannot also be a term. */
function isBehindBar({ absorbed = [], instrumented = [], instruments = [] }, { text, column }) {
  const own = columnNamed(column);
  // Beside an instrumented log(x), x would be endogenous too. Beside x:z it may be the moderator.
  const isOwn = (term) =>
    mentions(term, own) && !columns().some((other) => other !== own && mentions(term, other));
  return absorbed.includes(own.quoted) || instruments.includes(text) || instrumented.some(isOwn);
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
    const { response, terms, rest } = next.outline;
    if (!response && (terms.length || rest)) {
      Object.assign(next, structuredClone(analysis));
      return toast(t("response_first"));
    }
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
    const own = variableOf(name, next);
    gone = [...withdraw(next, [name]), ...withdrawFromParts(next, name)];
    // A term of several columns, such as I(x / z), would explain the response by itself.
    const shared = outline.terms.filter((term) => term.some((v) => v.columns.includes(name)));
    outline.terms = outline.terms.filter((term) => !shared.includes(term));
    gone = [...gone, ...shared.map(termText)].filter((text) => text !== own.text);
    if (exposureOf(outline) === columnNamed(name).quoted) setExposure(outline, null);
    outline.response = settings.forms[own.form]?.response ? own : spelled(name);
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
    for (const variable of absent.map((name) => variableOf(name, next))) {
      if (isBehindBar(outline, variable)) gone.push(...withdrawFromParts(next, variable.column));
      gone = gone.filter((text) => text !== variable.text);
      outline.terms.push([variable]);
    }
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
    const isAbsorbed = ({ column }) => outline.absorbed?.includes(columnNamed(column).quoted);
    const margins = term.filter((variable) => !isAbsorbed(variable)).map((variable) => [variable]);
    outline.terms.push(...[...margins, term].filter((t) => !has(t)));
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
