// The open data set and its analysis. The address says where the user is, and the server keeps
// what they chose, so that a reload, the back button and a restart all show the same analysis.

import { ApiError, call } from "./api.js";
import { redraw } from "./dom.js";
import { abandon, forgetAll, query } from "./queries.js";

export const STEPS = ["data", "prepare", "model", "check", "improve", "predict", "export"];
const RETRY_AFTER = 1500;
const MOST_UNDOS = 100;

export const state = { id: null, step: "data", tab: null, dataset: null, error: null };

const blank = () => ({
  formula: "",
  // What the formula holds, for the pickers. It lags behind a typed formula that cannot be read.
  outline: { formula: "", response: null, terms: [], intercept: true },
  forms: [],
  options: {},
  choices: {},
});

export let analysis = blank();
let undos = [];
let redos = [];

export const path = (rest) => `datasets/${state.id}/${rest}`;
export const overview = () => query("overview", path("overview"));
export const columns = () => overview().data?.columns ?? [];

export function link(step, tab = null, id = state.id) {
  return `#/${[id, step, tab].filter(Boolean).join("/")}`;
}

export function go(step, tab, id) {
  location.hash = link(step, tab, id);
}

export async function followAddress() {
  const [id, step, tab] = location.hash.split("/").slice(1);
  state.step = STEPS.includes(step) ? step : "data";
  state.tab = tab ?? null;
  const wanted = /^[0-9a-f]+$/.test(id ?? "") ? id : null;
  redraw();
  if (wanted === state.id) return;
  forgetAll();
  Object.assign(state, { id: wanted, dataset: null, error: null });
  analysis = blank();
  [undos, redos] = [[], []];
  if (wanted) await load();
}

/** Takes the data set and its analysis from the server, which another tab may have changed. */
export async function load() {
  const { id } = state;
  const before = analysis;
  try {
    const dataset = await call("GET", `datasets/${id}`);
    if (id !== state.id) return;
    Object.assign(state, { dataset, error: null });
    const unsent = sessionStorage.getItem(id);
    if (analysis === before) analysis = { ...blank(), ...(JSON.parse(unsent) ?? dataset.analysis) };
    if (unsent) send(id);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (id !== state.id) return;
    if (error.status === 0) setTimeout(() => id === state.id && load(), RETRY_AFTER);
    if (error.status !== 0 || !state.dataset) Object.assign(state, { dataset: null, error });
  }
  redraw();
}

/** Applies `edit` to a copy of the analysis. An `undoable` change is one to the model. */
export function change(edit, { undoable = true } = {}) {
  const next = structuredClone(analysis);
  edit(next);
  if (JSON.stringify(next) === JSON.stringify(analysis)) return redraw();
  if (undoable) [undos, redos] = [[...undos.slice(-MOST_UNDOS), analysis], []];
  adopt(next);
}

export const canUndo = () => undos.length > 0;
export const canRedo = () => redos.length > 0;
export const undo = () => travel(undos, redos);
export const redo = () => travel(redos, undos);

function travel(from, to) {
  to.push(analysis);
  adopt({ ...from.pop(), choices: analysis.choices });
}

/** Sets options of the fit. An empty one is left to its default. */
export function setOptions(changes) {
  change(({ options }) => {
    Object.assign(options, changes);
    for (const [name, value] of Object.entries(options)) {
      if (value === "" || value === null || value === false) delete options[name];
    }
  });
}

/** What was chosen in one part of the page, over its defaults, and a setter for each choice. */
export function choices(part, defaults = {}) {
  const set = (name) => (value) =>
    change((next) => (next.choices[part] = { ...next.choices[part], [name]: value }), {
      undoable: false,
    });
  return [{ ...defaults, ...analysis.choices[part] }, set];
}

function adopt(next) {
  const modelOf = ({ formula, options }) => JSON.stringify([formula, options]);
  if (modelOf(next) !== modelOf(analysis)) abandon();
  analysis = next;
  // Kept in the tab until the server has it, so that not even a reload in between loses it.
  sessionStorage.setItem(state.id, JSON.stringify(next));
  send(state.id);
  redraw();
}

const sending = new Set();

/** One request at a time, so that an earlier state can never arrive after a later one. */
async function send(id) {
  if (sending.has(id)) return;
  sending.add(id);
  for (let text; (text = sessionStorage.getItem(id));) {
    try {
      await call("PUT", `datasets/${id}/analysis`, { body: JSON.parse(text) });
      if (sessionStorage.getItem(id) === text) sessionStorage.removeItem(id);
    } catch (error) {
      if (error.status === 404) sessionStorage.removeItem(id);
      if (error.status !== 0) break;
      await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
    }
  }
  sending.delete(id);
}
