// The library's plots, drawn by Plotly, which is loaded when the first one is shown.

import { bare } from "./columns.js";
import { h, island } from "./dom.js";
import { openRow } from "./rows.js";
import { language, t } from "./words.js";

// The buttons get a strip of their own, where they cover no dot.
const BUTTONS_HEIGHT = 30;
const CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  toImageButtonOptions: { filename: "plot", scale: 3 },
};

/** Plotly looks its words up by their English. */
function words() {
  const dictionary = {
    Zoom: t("plot_zoom"),
    Pan: t("plot_pan"),
    "Reset axes": t("plot_reset"),
    "Download plot as a PNG": t("plot_download"),
  };
  return { locale: language, locales: { [language]: { dictionary } } };
}

let loading;

function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = "/static/plotly.js";
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      loading = null;
      reject(new Error("Plotly could not be loaded"));
    };
    document.head.append(script);
  });
  return loading;
}

let turn = Promise.resolve();

/** One panel at a time, with room between them for the page to answer a click. */
function draw(element) {
  turn = turn.then(() => drawNow(element)).catch(reportError);
}

async function drawNow(element) {
  const Plotly = await plotly();
  const width = element.clientWidth;
  const { data, layout } = element.panel;
  if (!element.isConnected || !width || !element.inView) return;
  if (element.shown === element.panel && element.shownWidth === width) return;
  Object.assign(element, { shown: element.panel, shownWidth: width });
  const copy = (value) =>
    JSON.parse(JSON.stringify(value), (_, part) => (typeof part === "string" ? bare(part) : part));
  const margin = { ...layout.margin, t: BUTTONS_HEIGHT };
  await Plotly.react(
    element,
    copy(data),
    { ...copy(layout), width, margin },
    { ...CONFIG, ...words() },
  );
  await new Promise((resolve) => setTimeout(resolve));
}

const REACH = 14;

/** Opens the row whose dot is nearest to a click. Plotly's own event needs a pointer that hovers. */
function openNearest({ currentTarget: element, target, clientX, clientY, isTrusted }) {
  // Plotly puts a click of its own in place of a mouse's. It also sends one before a tap has ended,
  // when the real one would still land on the dialog.
  if ((element.isTouched && !isTrusted) || target.closest(".modebar")) return;
  let nearest = { distance: REACH };
  for (const dot of element.querySelectorAll(".scatterlayer .point")) {
    const { x, y, width, height } = dot.getBoundingClientRect();
    const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
    const row = Number(dot.__data__.data);
    if (row && distance < nearest.distance) nearest = { distance, row };
  }
  if (nearest.row) openRow(nearest.row);
}

// A grid of forty panels would freeze the page if those far out of sight were drawn too.
const sight = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      target.inView = isIntersecting;
      draw(target);
    }
  },
  { rootMargin: "1500px" },
);
const sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target)));

function show(element, panel) {
  element.panel = panel;
  element.style.height = `${panel.layout.height}px`;
  sight.observe(element);
  sizes.observe(element);
  element.dispose = () => {
    sight.unobserve(element);
    sizes.unobserve(element);
    window.Plotly?.purge(element);
  };
  draw(element);
}

export function figure({ title, caption, panels }) {
  const drawn = (panel) =>
    h(
      ".panel",
      panel.title && h("h4", bare(panel.title)),
      island("div.plot", panel, (element) => show(element, panel), {
        onpointerdown: (event) => (event.currentTarget.isTouched = event.pointerType !== "mouse"),
        onclick: openNearest,
        role: "img",
        "aria-label": [title, panel.title].filter(Boolean).join(": "),
      }),
    );
  return h(
    "figure.figure",
    title && h("h3", bare(title)),
    caption && h("figcaption", caption),
    h(".panels", { "data-count": panels.length }, panels.map(drawn)),
  );
}
