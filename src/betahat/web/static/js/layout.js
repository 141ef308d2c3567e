// The parts that the steps are built from.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { offerButtons } from "./options.js";
import { cancel, retry } from "./queries.js";
import { link, state } from "./state.js";
import { t } from "./words.js";

export function card(title, ...content) {
  return h("section.card", title && h("h2", title), content);
}

const IS_WIDE = matchMedia("(min-width: 921px)").matches;

/** A card that starts closed on a narrow screen, where it would push the results out of sight. */
export function folding(title, ...content) {
  return h("details.card", { open: IS_WIDE }, h("summary", h("h2", title)), h(".stack", content));
}

/** Controls beside their results, or above them on a narrow screen. */
export function split(controls, results) {
  return h(".split", h(".controls", controls), h(".results", results));
}

export function heading(step, next) {
  return h(
    ".heading",
    h("div", h("h1", { tabindex: -1 }, t(`step_${step}`)), h("p", t(`about_${step}`))),
    next && h("a.button.onward", { href: link(next) }, t(`to_${next}`), icon("next")),
  );
}

/** Links to the parts of a step, and the open one. `parts` maps each name to its view. */
export function tabs(parts) {
  const names = Object.keys(parts);
  const open = names.includes(state.tab) ? state.tab : names[0];
  const tab = (name) =>
    h(
      "a",
      { href: link(state.step, name), "aria-current": name === open ? "page" : null },
      t(`tab_${name}`),
    );
  return [
    h("nav.tabs", { "aria-label": t(`step_${state.step}`) }, names.map(tab)),
    h(".part", { key: open }, parts[open]()),
  ];
}

/** What a tab shows where the model lacks what it needs. */
export const lacking = (text) =>
  empty("model", text, h("a.button", { href: link("model") }, t("to_model")));

export function empty(symbol, text, action) {
  return h(".empty", icon(symbol), h("p", text), action);
}

/** `reread` takes the reading options of a file other than the open data set. */
export function problem(error, id, reread) {
  return (
    error &&
    h("p.error", { id, role: "alert" }, h("span", error.message), offerButtons(error, reread))
  );
}

/** How far a slot's work is, once it has lasted long enough to say so. */
export function progress(slot) {
  if (!slot.pending || !slot.progress) return null;
  const { task, fraction } = slot.progress;
  return h(
    ".progress",
    h("span", { role: "status" }, task),
    // A bar that was given a value cannot go back to having none, so it is another element.
    fraction === null
      ? h("progress", { key: "unknown", "aria-label": task })
      : h("progress", { key: "known", "aria-label": task, max: 1, value: fraction }),
    slot.controller && button(t("cancel"), () => cancel(slot.name)),
  );
}

/**
 * A slot's answer, drawn by `view`. An answer that no longer belongs to the choices is dimmed.
 * With `errorShown` the error already stands beside its cause.
 */
export function answer(slot, view, { errorShown = false } = {}) {
  const stale = Boolean(slot.error || slot.cancelled);
  return h(
    ".answer",
    { "aria-busy": Boolean(slot.pending), "data-slot": slot.name },
    progress(slot),
    slot.cancelled &&
      h(
        "p.notice",
        t("cancelled"),
        button(t("run_again"), () => retry(slot.name)),
      ),
    !errorShown && problem(slot.error),
    slot.data
      ? h(".content", { class: stale && "stale", inert: stale }, view(slot.data))
      : slot.pending && !slot.progress && h(".skeleton"),
  );
}

/** An entry of a list of offers: what it is, and the button that takes it. */
export const offer = (about, action) => h("li", h("div", about), action);

export function noteList(notes) {
  return (
    notes.length > 0 &&
    h(
      "ul.notes",
      notes.map((note) => h("li", h("span", note.message), offerButtons(note))),
    )
  );
}

const SHOWN_ON_DATA = ["encoding", "rows_skipped", "number_format", "sign_dropped", "value_labels"];

/** The routine notes on reading the file are folded away, so that the others stand out. */
export function resultNotes(notes) {
  const routine = notes.filter(({ code }) => SHOWN_ON_DATA.includes(code));
  const title = h("summary.hint", t("reading_notes", { count: routine.length }));
  return [
    noteList(notes.filter((note) => !routine.includes(note))),
    routine.length > 0 && h("details", title, noteList(routine)),
  ];
}
