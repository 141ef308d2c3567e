// The open data set and its analysis. The address says where the user is. The server keeps the one
// analysis from which every control is drawn, and answers each change with what it made of it.

import { ApiError, call } from "./api.js";
import { redraw } from "./dom.js";
import { abandon, dependOn, forgetAll, query, slot } from "./queries.js";
import { toast } from "./toast.js";
import { t } from "./words.js";

export const STEPS = ["data", "prepare", "model", "check", "improve", "predict", "export"];
const NO_PARTS = { offsets: [], random: [], absorbed: [], instrumented: [], instruments: [] };
const NO_OUTLINE = { formula: "", response: null, terms: [], intercept: true, ...NO_PARTS };
const RETRY_AFTER = 1500;
const MOST_UNDOS = 100;
const CONFLICT = 409;

export const state = { id: null, step: "data", tab: null, row: null, dataset: null, error: null };

/**
 * `{reading, model, saved, remembered, choices, outline}`, as `web/analysis.py` describes them.
 * The outline belongs to `outline.formula`, and so lags behind a formula that cannot be read.
 */
export let analysis = null;
let confirmed = null;
let revision = 0;
let undos = [];
let redos = [];

const writer = crypto.randomUUID();
const otherTabs = new BroadcastChannel("analysis");

export const path = (rest) => `datasets/${state.id}/${rest}`;
export const overview = () => query("overview", path("overview"));
export const columns = () => overview().data?.columns ?? [];
export const columnNamed = (name) => columns().find((column) => column.name === name);

export function link(step, tab = null, id = state.id) {
  return `#/${[id, step, tab].filter(Boolean).join("/")}`;
}

export function go(step, tab, id) {
  location.hash = link(step, tab, id);
}

export async function followAddress() {
  const [id, step, tab] = location.hash.split("/").slice(1);
  state.step = STEPS.includes(step) ? step : "data";
  Object.assign(state, { tab: tab ?? null, row: null });
  const wanted = /^[0-9a-f]+$/.test(id ?? "") ? id : null;
  if (wanted !== state.id) {
    forgetAll();
    Object.assign(state, { id: wanted, dataset: null, error: null });
    [analysis, confirmed, revision, undos, redos] = [null, null, 0, [], []];
  }
  redraw();
  await load();
}

/** Takes the analysis from the server, where another tab may have changed it. */
export async function load() {
  const { id } = state;
  if (!id || (state.dataset && sending.has(id))) return;
  if (sessionStorage.getItem(id)) await send(id);
  const before = analysis;
  try {
    const answer = await call("GET", `datasets/${id}/analysis`);
    if (id !== state.id || analysis !== before) return;
    if (answer.revision !== revision) [undos, redos] = [[], []];
    accept(answer);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (id !== state.id) return;
    if (error.status === 0) setTimeout(() => id === state.id && load(), RETRY_AFTER);
    if (error.status !== 0 || !state.dataset) Object.assign(state, { dataset: null, error });
  }
  redraw();
}

function accept(answer) {
  const sameReading = equal(answer.analysis.reading, confirmed?.reading);
  const outline = { ...NO_OUTLINE, ...(answer.outline ?? (sameReading && analysis.outline)) };
  Object.assign(state, { dataset: answer.dataset, error: null });
  revision = answer.revision;
  confirmed = { ...answer.analysis, outline };
  dependOn(confirmed.reading);
  show(confirmed);
}

function show(next) {
  if (!equal(next.model, analysis?.model)) abandon();
  analysis = next;
  redraw();
}

/** A copy with its keys in order and without empty fields, so that equal values look equal. */
export function tidy(fields) {
  const isEmpty = (value) => [null, undefined, ""].includes(value) || value.length === 0;
  const kept = Object.entries(fields).filter(([, value]) => !isEmpty(value));
  return Object.fromEntries(kept.sort(([a], [b]) => (a < b ? -1 : 1)));
}

export const equal = (a, b) => JSON.stringify(a && tidy(a)) === JSON.stringify(b && tidy(b));
const isRereading = () =>
  sending.has(state.id) && !equal(analysis?.reading, confirmed?.reading);
export const isSettled = () => !sending.has(state.id);

/** Resolves once the server has answered every change so far. */
export const settled = () => sending.get(state.id);

/** Applies `edit` to a copy of the analysis. The page shows it at once, and the server keeps it. */
export async function change(edit, { undoable = true } = {}) {
  const { id } = state;
  // Another reading may take columns out of the model, so an edit waits to see what is left.
  if (isRereading()) await settled();
  if (id !== state.id) return;
  const next = structuredClone(analysis);
  edit(next);
  if (equal(next, analysis)) return redraw();
  if (undoable) [undos, redos] = [[...undos.slice(-MOST_UNDOS), analysis], []];
  propose(next);
}

export const canUndo = () => undos.length > 0 && !isRereading();
export const canRedo = () => redos.length > 0 && !isRereading();
export const undo = () => canUndo() && travel(undos, redos);
export const redo = () => canRedo() && travel(redos, undos);

function travel(from, to) {
  to.push(analysis);
  const next = from.pop();
  // Of the choices, only the gathered results are work that can be taken back.
  propose({ ...next, choices: { ...analysis.choices, chapter: next.choices.chapter } });
}

/** Says what a change did, with a button that takes it back. */
export function announce(message) {
  const steps = undos.length;
  toast(message, { label: t("undo"), act: () => undos.length === steps && undo() });
}

/** Changes that build on the reading come as a function, since others may go ahead of them. */
export async function setReading(changes) {
  const { id } = state;
  const made = () => (typeof changes === "function" ? changes() : changes);
  await settled();
  if (id !== state.id) return;
  await change((next) => (next.reading = tidy({ ...next.reading, ...made() })));
}

/** What was chosen in one part of the page, over its defaults, and a setter for each choice. */
export function choices(part, defaults = {}) {
  const set = (name) => (value) =>
    change((next) => (next.choices[part] = { ...next.choices[part], [name]: value }), {
      undoable: false,
    });
  return [{ ...defaults, ...analysis.choices[part] }, set];
}

function propose(next) {
  show(next);
  const { outline, ...kept } = next;
  // Kept in the tab until the server has it, so that not even a reload in between loses it.
  sessionStorage.setItem(state.id, JSON.stringify({ analysis: kept, revision, writer }));
  slot("analysis").error = null;
  send(state.id);
}

const sending = new Map();

/** One request at a time, so that an earlier state can never arrive after a later one. */
function send(id) {
  if (!sending.has(id)) sending.set(id, sendAll(id));
  return sending.get(id);
}

async function sendAll(id) {
  const current = slot("analysis");
  const onProgress = (progress) => (Object.assign(current, { progress }), redraw());
  let conflict = false;
  current.pending = true;
  for (let text; (text = sessionStorage.getItem(id));) {
    try {
      const body = JSON.parse(text);
      const answer = await call("PUT", `datasets/${id}/analysis`, { body, onProgress });
      otherTabs.postMessage(id);
      if (sessionStorage.getItem(id) !== text) continue;
      sessionStorage.removeItem(id);
      if (id === state.id) accept(answer);
      if (answer.dropped.length) announce(t("dropped", { names: answer.dropped.join(", ") }));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status === 0) {
        await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
        continue;
      }
      sessionStorage.removeItem(id);
      conflict = error.status === CONFLICT;
      if (id === state.id && confirmed) refuse(error);
    }
  }
  sending.delete(id);
  Object.assign(current, { pending: false, progress: null });
  redraw();
  if (conflict && confirmed) load();
}

/** The controls go back to what the server has. */
function refuse(error) {
  if (isRereading() && state.step === "data") slot("analysis").error = error;
  else toast(error.message);
  if (undos.at(-1) === confirmed) undos.pop();
  show(confirmed);
}

otherTabs.onmessage = ({ data: id }) => id === state.id && load();
addEventListener("focus", load);
document.addEventListener("visibilitychange", () => !document.hidden && load());
