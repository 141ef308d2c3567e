// The formula as the pickers see it. The server reads a formula into an outline, and a click
// changes the outline and writes it out again. A variable of an outline is `{text, column,
// columns, form, reference}`, where only one that the pickers can write has a `form`. Each part that
// follows the terms, such as an offset or an instrument, is `{text, columns}`.

import { addedTo } from "./places.js";
import { analysis, announce, change, columnNamed, isSettled, settled, tidy } from "./state.js";
import { toast } from "./toast.js";
import { settings, t } from "./words.js";

export const texts = (parts) => parts.map(({ text }) => text);
export const termText = (term) => texts(term).join(":");
const uses = (term, name) => term.some(({ column }) => column === name);
const mentions = (parts, name) => parts.some(({ columns }) => columns.includes(name));
export const inModel = (name) => analysis.outline.terms.some((term) => uses(term, name));
export const isResponse = (name) => analysis.outline.response?.column === name;

/** Whether the outline is that of the formula, which it is not while the formula has a fault. */
const isRead = () => analysis.outline.formula === (analysis.model.formula ?? "");
export const isUnreadable = () => !isRead() && isSettled();

export function written({ response, terms, intercept, offsets, random, ...bars }) {
  if (!response) return "";
  const sum = (parts) => texts(parts).join(" + ");
  const own = [...(intercept ? [] : ["0"]), ...terms.map(termText)].join(" + ") || "1";
  const right = [own, ...texts(offsets), ...texts(random)].join(" + ");
  const stages = bars.instruments.length && `${sum(bars.instrumented)} ~ ${sum(bars.instruments)}`;
  return `${response.text} ~ ${[right, sum(bars.absorbed), stages].filter(Boolean).join(" | ")}`;
}

/** The random terms, and what stands behind the bars. */
export const partsOf = ({ random, absorbed, instrumented, instruments }) =>
  [random, absorbed, instrumented, instruments].flat();

const exposure = (name) => ({ text: `offset(log(${columnNamed(name)?.quoted}))`, columns: [name] });
const isExposure = ({ text, columns }) => text === exposure(columns[0]).text;

/** The column whose logarithm is the offset. */
export const exposureOf = ({ offsets }) => offsets.find(isExposure)?.columns[0];

export function setExposure(outline, name) {
  const present = outline.offsets.find(isExposure);
  outline.offsets = outline.offsets.filter((offset) => offset !== present);
  if (name) outline.offsets.unshift(exposure(name));
}

export function randomTerm(group, slopes, intercept = true) {
  const text = `(${[Number(intercept), ...texts(slopes)].join(" + ")} | ${group.text})`;
  return { group, slopes, intercept, text, columns: [group, ...slopes].flatMap((p) => p.columns) };
}

/** Changes the random terms or what stands behind the bars. Instruments need both their sides. */
export function setParts({ outline, model }, parts) {
  Object.assign(outline, parts);
  if (!outline.instrumented.length || !outline.instruments.length)
    Object.assign(outline, { instrumented: [], instruments: [] });
  if (!outline.random.length) delete model.ml;
}

function editSlopes(next, edit) {
  const random = next.outline.random.map((t) => randomTerm(t.group, edit(t.slopes), t.intercept));
  setParts(next, { random: random.filter(({ slopes, intercept }) => intercept || slopes.length) });
}

/** Takes a column out of the groups and the instruments, and gives what went. */
function withdrawFromParts(next, name) {
  const { random, absorbed, instrumented, instruments } = next.outline;
  const isOther = (part) => !mentions([part], name);
  const before = texts(partsOf(next.outline));
  setParts(next, {
    random: random.filter(({ group }) => isOther(group)),
    absorbed: absorbed.filter(isOther),
    instrumented: instrumented.filter(isOther),
    instruments: instruments.filter(isOther),
  });
  return before.filter((text) => !texts(partsOf(next.outline)).includes(text));
}

/** Whether a column stands behind a bar by itself, and so cannot also be a term. */
function isBehindBar({ absorbed, instrumented, instruments }, { text, column }) {
  // Beside an instrumented log(x), x would be endogenous too. Beside x:z it may be the moderator.
  const alone = [...absorbed, ...instrumented].filter(({ columns }) => columns.length === 1);
  return mentions(alone, column) || texts(instruments).includes(text);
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
    const { response, terms } = next.outline;
    if (!response && (terms.length || partsOf(next.outline).length)) {
      Object.assign(next, structuredClone(analysis));
      return toast(t("response_first"));
    }
    Object.assign(next.outline, { formula: written(next.outline), has_dot: false });
    next.model = tidy({ ...next.model, formula: next.outline.formula });
  });
}

/** Takes columns out of the terms and random slopes, and gives the other terms that went too. */
function withdraw(next, names, has = uses) {
  const { outline } = next;
  const others = [];
  for (const name of names) {
    const own = variableOf(name, next);
    const leaving = outline.terms.filter((term) => has(term, name));
    if (leaving.length) remember(next, own);
    outline.terms = outline.terms.filter((term) => !leaving.includes(term));
    others.push(...leaving.map(termText).filter((text) => text !== own.text));
    editSlopes(next, (slopes) => slopes.filter((slope) => !mentions([slope], name)));
  }
  return others;
}

const tellOf = (terms) => terms.length && announce(t("also_removed", { terms: terms.join(", ") }));

export async function setResponse(name) {
  let gone = [];
  await editOutline((outline, next) => {
    const own = variableOf(name, next);
    // A term of several columns, such as I(x / z), would explain the response by itself.
    gone = [...withdraw(next, [name], mentions), ...withdrawFromParts(next, name)];
    gone = gone.filter((text) => text !== own.text);
    outline.offsets = outline.offsets.filter((offset) => !mentions([offset], name));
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
    const isAbsorbed = ({ column }) => texts(outline.absorbed).includes(columnNamed(column).quoted);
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
    editSlopes(next, (slopes) => slopes.map(renewed));
  });
}
