// What the page is waiting for. Each place that shows an answer is a slot with one current
// request; starting another aborts it, so a slow earlier answer never replaces a newer one.

import { ApiError, call } from "./api.js";
import { redraw } from "./dom.js";
import { language } from "./words.js";

const RETRY_AFTER = 1500;
const slots = new Map();

export function slot(name) {
  if (!slots.has(name)) slots.set(name, { name });
  return slots.get(name);
}

export const slotsUnder = (prefix) =>
  [...slots.values()].filter(({ name }) => name.startsWith(prefix));

/** Runs `work({signal, onProgress})` in a slot. Its last good answer stays until the next comes. */
export async function run(name, work) {
  const current = slot(name);
  current.controller?.abort();
  const controller = new AbortController();
  const { signal } = controller;
  const update = (changes) => {
    if (signal.aborted) return;
    Object.assign(current, changes);
    redraw();
  };
  update({ controller, pending: true, cancelled: false, progress: null });
  try {
    const data = await work({ signal, onProgress: (progress) => update({ progress }) });
    update({ data, error: null, pending: false, progress: null });
    return signal.aborted ? undefined : data;
  } catch (error) {
    if (!signal.aborted && !(error instanceof ApiError)) throw error;
    update({ error, pending: false, progress: null });
  }
}

/** The slot that holds the answer to this request, which is sent if it differs from the last. */
export function query(name, path, body, parameters = {}) {
  const current = slot(name);
  const key = JSON.stringify([path, body, parameters, language, reading]);
  if (current.key === key) return current;
  Object.assign(current, { key, body, subject: path.split("/").at(-1) });
  const method = body ? "POST" : "GET";
  run(name, (options) => call(method, path, { ...options, body, query: parameters })).then(() => {
    const lost = () => current.key === key && current.error?.status === 0 && !current.pending;
    if (lost()) setTimeout(() => lost() && retry(name), RETRY_AFTER);
  });
  return current;
}

export function cancel(name) {
  slot(name).controller?.abort();
  Object.assign(slot(name), { pending: false, progress: null, cancelled: true, error: null });
  redraw();
}

export function retry(name) {
  slot(name).key = null;
  redraw();
}

/** Gives up the work on a model that has changed. What is in view is asked for again. */
export function abandon() {
  for (const current of slots.values()) {
    if (!current.pending || !current.body) continue;
    current.controller.abort();
    Object.assign(current, { key: null, pending: false, progress: null });
  }
}

export function forgetAll() {
  for (const { controller } of slots.values()) controller?.abort();
  slots.clear();
}

let reading;

/** Says how the data is read. When that changes, every answer is asked for again. */
export function dependOn(options) {
  reading = options;
}
