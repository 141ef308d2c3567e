// The frame of the page, and which step it shows.

import { button, iconButton, select } from "./controls.js";
import { h, mount } from "./dom.js";
import "./features/all.js";
import { home, receive } from "./home.js";
import { icon } from "./icons.js";
import { empty } from "./layout.js";
import { hasModel } from "./model.js";
import { drawnAt } from "./places.js";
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
import { toast } from "./toast.js";
import { language, setLanguage, settings, t } from "./words.js";

const { STEPS, link, state } = session;
const VIEWS = { data, prepare, model, check, improve, predict, export: exporting };

function page() {
  const name = state.dataset?.name;
  document.title = name ? `${t(`step_${state.step}`)} · ${name} · betahat` : "betahat";
  return [
    button(t("skip"), () => document.querySelector("main").focus(), { kind: "skip" }),
    h("header.top", bar(), state.dataset && strip()),
    h("main", { tabindex: -1, key: `${state.id}/${state.step}` }, content()),
    state.dataset && drawnAt("page"),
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
        iconButton("undo", t("undo"), session.undo, {
          disabled: !session.canUndo(),
          repeats: true,
        }),
      state.dataset &&
        iconButton("redo", t("redo"), session.redo, {
          disabled: !session.canRedo(),
          repeats: true,
        }),
      iconButton("theme", t("theme"), switchTheme, { repeats: true }),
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
  const { formula } = session.analysis.model;
  return h(
    ".strip",
    h("a.formula", { href: link("model") }, hasModel() ? h("code", formula) : t("no_model")),
    rowsInBrief(),
  );
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** The theme is the system's, unless the user chose the other. */
function showTheme() {
  const usual = systemIsDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? usual;
}

function switchTheme() {
  const toDark = document.documentElement.dataset.theme !== "dark";
  if (toDark === systemIsDark.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", toDark ? "dark" : "light");
  showTheme();
}

const told = new WeakMap();

/** Repeats a new error at the foot of the window, if none that says the same is in sight. */
function tellErrorsOutOfSight() {
  const alerts = [...document.querySelectorAll("main [role=alert] > :first-child")];
  const inSight = (alert) => {
    const { top, height } = alert.getBoundingClientRect();
    return height > 0 && top > 80 && top < innerHeight - 90;
  };
  const fresh = alerts.find((alert) => told.get(alert) !== alert.textContent);
  for (const alert of alerts) told.set(alert, alert.textContent);
  if (!fresh || alerts.some((other) => other.textContent === fresh.textContent && inSight(other)))
    return;
  const shown = alerts.findLast((other) => other.textContent === fresh.textContent);
  const act = () => shown.scrollIntoView({ block: "center" });
  toast(fresh.textContent, { label: t("show"), act });
}

addEventListener("hashchange", async () => {
  const before = `${state.id}/${state.step}`;
  const loaded = session.followAddress();
  if (before === `${state.id}/${state.step}`) return;
  toast(null);
  // A step of the open data set is drawn before the next line; another data set must load first.
  await (state.dataset ? null : loaded);
  scrollTo(0, 0);
  document.querySelector("h1")?.focus({ preventScroll: true });
});

addEventListener("keydown", (event) => {
  // A box keeps the browser's own undo of what was typed in it.
  const isTyping = event.target.matches("textarea, input:not([type=checkbox], [type=radio])");
  if (!(event.ctrlKey || event.metaKey) || event.altKey || isTyping || !state.dataset) return;
  // With a Hangul keyboard the key gives no Latin letter, and its place counts.
  const letter = /^[a-z]$/i.test(event.key)
    ? event.key.toLowerCase()
    : event.code.at(-1)?.toLowerCase();
  if (letter !== "z" && letter !== "y") return;
  event.preventDefault();
  if (letter === "y" || event.shiftKey) session.redo();
  else session.undo();
});

// A file dropped beside a drop zone would otherwise replace the page with itself.
const hasFile = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => hasFile(event) && event.preventDefault());
addEventListener("drop", (event) => {
  if (!hasFile(event)) return;
  event.preventDefault();
  if (!state.id) receive([...event.dataTransfer.files]);
});

systemIsDark.addEventListener("change", showTheme);
showTheme();
watchTips();
session.followAddress();
mount(document.getElementById("page"), page, tellErrorsOutOfSight);
