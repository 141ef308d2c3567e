// Files that the server writes. Each has a slot of its own, so that one never cancels another.

import { download } from "./api.js";
import { addButton } from "./chapter.js";
import { button, select } from "./controls.js";
import { laidOut } from "./documents.js";
import { h } from "./dom.js";
import { answer, problem, progress } from "./layout.js";
import { run, slotsUnder } from "./queries.js";
import { choices, path } from "./state.js";
import { toast } from "./toast.js";
import { t } from "./words.js";

export const REPORT_FORMATS = {
  docx: "Word",
  html: "HTML",
  xlsx: "Excel",
  pdf: "PDF",
  tex: "LaTeX",
  md: "Markdown",
  png: "PNG",
  svg: "SVG",
};

let count = 0;

/** `group` names the place that shows its progress and its error. */
export function fetchFile(group, address, options) {
  for (const earlier of slotsUnder(`${group}/`)) earlier.error = null;
  run(`${group}/${++count}`, async ({ signal, onProgress }) => {
    const slow = setTimeout(onProgress, 200, { task: t("writing"), fraction: null });
    const saved = await download(address, { ...options, signal }).finally(() => clearTimeout(slow));
    toast(t("downloaded", saved));
  });
}

export const fetching = (group) =>
  slotsUnder(`${group}/`).map((each) => [progress(each), problem(each.error)]);

/** Offers the answer that a slot holds as a file in any report format. */
export function downloadBar({ name, subject, body, error }) {
  const [{ format }, set] = choices("download", { format: "docx" });
  const get = () => fetchFile(name, path(subject), { body, query: { format } });
  const formats = select(Object.entries(REPORT_FORMATS), format, set("format"));
  return [
    h(
      ".download",
      !error && addButton(subject, body),
      formats({ class: "compact", "aria-label": t("download_as") }),
      button(t("download"), get, { kind: "small", symbol: "export", disabled: Boolean(error) }),
    ),
    fetching(name),
  ];
}

/** A slot's answer as the library lays it out, with the ways to keep it. */
export const result = (asked) => [answer(asked, laidOut), downloadBar(asked)];
