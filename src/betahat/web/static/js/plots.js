// The library's plots, drawn by Plotly, which is loaded when the first one is shown.

import { h, island } from "./dom.js";

const CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  toImageButtonOptions: { filename: "plot", scale: 3 },
};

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
  await Plotly.react(element, structuredClone(data), { ...structuredClone(layout), width }, CONFIG);
  await new Promise((resolve) => setTimeout(resolve));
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
      panel.title && h("h4", panel.title),
      island("div.plot", panel, (element) => show(element, panel), {
        role: "img",
        "aria-label": [title, panel.title].filter(Boolean).join(": "),
      }),
    );
  return h(
    "figure.figure",
    title && h("h3", title),
    caption && h("figcaption", caption),
    h(".panels", { "data-count": panels.length }, panels.map(drawn)),
  );
}
