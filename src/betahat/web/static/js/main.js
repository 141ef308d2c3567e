// The frame of the page, and which step it shows.

import { button, iconButton, select } from "./controls.js";
import { h, mount } from "./dom.js";
import { followFormula, hasModel } from "./formula.js";
import { home, receive } from "./home.js";
import { icon } from "./icons.js";
import { empty, toast } from "./layout.js";
import { rowsInBrief } from "./rows.js";
import * as session from "./state.js";
import { check } from "./steps/check.js";
import { data } from "./steps/data.js";
import { exporting } from "./steps/export.js";
import { improve } from "./steps/improve.js";
import { model } from "./steps/model.js";
import { predict } from "./steps/predict.js";
import { prepare } from "./steps/prepare.js";
import { watchTips } from "./tips.js";
import { language, setLanguage, settings, t } from "./words.js";

const { STEPS, link, state } = session;
const VIEWS = { data, prepare, model, check, improve, predict, export: exporting };

function page() {
  const name = state.dataset?.name;
  document.title = name ? `${t(`step_${state.step}`)} · ${name} · betahat` : "betahat";
  if (state.dataset) followFormula();
  return [
    button(t("skip"), () => document.querySelector("main").focus(), { kind: "skip" }),
    h("header.top", bar(), state.dataset && strip()),
    h("main", { tabindex: -1, key: `${state.id}/${state.step}` }, content()),
  ];
}

function content() {
  if (!state.id) return home();
  if (state.dataset) return VIEWS[state.step]();
  if (!state.error) return h(".skeleton");
  return empty("problem", state.error.message, h("a.button", { href: "#/" }, t("all_data")));
}

function bar() {
  const languages = Object.entries(settings.words).map(([code, words]) => [
    code,
    words.language_name,
  ]);
  return h(
    ".bar",
    h(
      "a.brand",
      { href: "#/", "aria-label": t("home") },
      h("img", { src: "/static/logo.svg", alt: "", width: 28, height: 28 }),
      h("span", "betahat"),
    ),
    state.dataset && h("a.file", { href: "#/", title: t("all_data") }, state.dataset.name),
    state.dataset && h("nav.steps", { "aria-label": t("steps") }, STEPS.map(stepLink)),
    h(
      ".extras",
      state.dataset &&
        iconButton("undo", t("undo"), session.undo, { disabled: !session.canUndo() }),
      state.dataset &&
        iconButton("redo", t("redo"), session.redo, { disabled: !session.canRedo() }),
      select(languages, language, setLanguage)({ id: "language", "aria-label": t("language") }),
    ),
  );
}

function stepLink(step) {
  const current = step === state.step ? "step" : null;
  return h(
    "a",
    { href: link(step), "aria-current": current },
    icon(step),
    h("span", t(`step_${step}`)),
  );
}

/** The model and its rows, in view on every step. */
function strip() {
  const { formula } = session.analysis;
  return h(
    ".strip",
    h("a.formula", { href: link("model") }, hasModel() ? h("code", formula) : t("no_model")),
    rowsInBrief(),
  );
}

addEventListener("hashchange", async () => {
  const before = `${state.id}/${state.step}`;
  await session.followAddress();
  if (before === `${state.id}/${state.step}`) return;
  scrollTo(0, 0);
  toast("");
  document.querySelector("h1")?.focus({ preventScroll: true });
});
document.addEventListener(
  "visibilitychange",
  () => !document.hidden && state.dataset && session.load(),
);

// A file dropped beside a drop zone would otherwise replace the page with itself.
const hasFile = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => hasFile(event) && event.preventDefault());
addEventListener("drop", (event) => {
  if (!hasFile(event)) return;
  event.preventDefault();
  if (!state.id) receive(event.dataTransfer.files[0]);
});

watchTips();
session.followAddress();
mount(document.getElementById("page"), page);
