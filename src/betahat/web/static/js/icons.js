// Line drawings on a grid of 20 by 20.

import { h } from "./dom.js";

const PATHS = {
  data: "M3 4h14v12H3zM3 8h14M3 12h14M8 4v12",
  prepare: "M3 4h14l-5.5 6.5V15l-3 2v-6.5z",
  model: "M3 3v14h14M6 14l10-9M8 8h.01M14 11h.01",
  check: "M10 2.5l6 2.5v5c0 3.5-2.5 6-6 7.5C6.5 16 4 13.5 4 10V5zM7.5 10l2 2 3.5-4",
  improve: "M3 15l4.5-5 3 3L17 5M12.5 5H17v4.5",
  predict: "M10 3a7 7 0 100 14 7 7 0 000-14zM10 7a3 3 0 100 6 3 3 0 000-6zM10 10h.01",
  export: "M10 3v10M6 9l4 4 4-4M4 17h12",
  upload: "M10 13V3M6 7l4-4 4 4M4 13v4h12v-4",
  undo: "M7 4L3 8l4 4M3 8h9.5a4 4 0 010 8H9",
  redo: "M13 4l4 4-4 4M17 8H7.5a4 4 0 000 8H11",
  close: "M5 5l10 10M15 5L5 15",
  copy: "M7 7h10v10H7zM13 7V3H3v10h4",
  trash: "M4 6h12M8 6V3.5h4V6M5.5 6l.7 11h7.6l.7-11",
  next: "M4 10h12M11 5l5 5-5 5",
  theme: "M10 3a7 7 0 100 14 7 7 0 000-14zM10 3v14M10 6.5h5.5M10 10h7M10 13.5h5.5",
  previous: "M16 10H4M9 5l-5 5 5 5",
  up: "M10 16V4M5 9l5-5 5 5",
  down: "M10 4v12M5 11l5 5 5-5",
  done: "M4 10.5l4 4 8-9",
  number: "M8 4L6.5 16M13.5 4L12 16M4.5 8H16M4 12h11.5",
  text: "M4.5 16L10 4l5.5 12M6.5 12h7",
  boolean: "M7 6h6a4 4 0 010 8H7a4 4 0 010-8zM13 10h.01",
  date: "M4 5h12v11H4zM4 9h12M7 3v3M13 3v3",
  problem: "M10 3l7.5 13h-15zM10 8v3.5M10 13.8h.01",
};

export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 20 20", "aria-hidden": true },
    h("path", { d: PATHS[name] }),
  );
}
