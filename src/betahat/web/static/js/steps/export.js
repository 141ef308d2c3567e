// Step 7: reports, tables to paste, the model file, and the code that gives the same numbers.

import { download } from "../api.js";
import { copyText } from "../clipboard.js";
import { button, checkbox, field, numberBox, select, textBox, worded } from "../controls.js";
import { fragment } from "../documents.js";
import { h } from "../dom.js";
import { model } from "../formula.js";
import { answer, card, heading, problem, progress, split, tabs, toast } from "../layout.js";
import { withFit } from "../needs.js";
import { query, run, slot } from "../queries.js";
import { otherModels } from "../saved.js";
import { analysis, choices, path } from "../state.js";
import { t } from "../words.js";

const FORMATS = {
  docx: "Word",
  html: "HTML",
  xlsx: "Excel",
  pdf: "PDF",
  tex: "LaTeX",
  md: "Markdown",
  png: "PNG",
  svg: "SVG",
};
const MOST_LABELS = 40;
const settings = () =>
  choices("report", { style: "apa", stars: false, digits: null, beside: false, labels: [] });

export function exporting() {
  const view = (fit) => {
    const names = [
      ...new Set([analysis.outline.response?.column, ...fit.variables.flatMap((v) => v.columns)]),
    ];
    const labelled = names.filter(Boolean).slice(0, MOST_LABELS);
    return split([report(labelled), files()], tabs({ tables: () => preview(labelled), code }));
  };
  return [heading("export"), withFit(view)];
}

/** The request for the report. Saved models come first, as the earlier steps toward this one. */
function request(names) {
  const [{ style, stars, digits, beside, labels }] = settings();
  const [first, ...rest] = [...(beside ? otherModels() : []), model()];
  const shown = labels.filter(([name, label]) => label.trim() && names.includes(name));
  return { ...first, beside: rest, style, stars, digits, labels: Object.fromEntries(shown) };
}

function fetchFile(name, subject, options) {
  run(name, async ({ signal, onProgress }) => {
    const slow = setTimeout(onProgress, 200, { task: t("writing"), fraction: null });
    const saved = await download(path(subject), { ...options, signal }).finally(() =>
      clearTimeout(slow),
    );
    toast(t("downloaded", saved));
  });
}

function report(names) {
  const [{ style, stars, digits, beside, labels }, set] = settings();
  const format = ([suffix, name]) => {
    const get = () =>
      fetchFile("report", "report", { body: { ...request(names), format: suffix } });
    return button(name, get, { symbol: "export", "aria-label": t("download_named", { name }) });
  };
  const label = (name, place) => {
    const take = (text) => set("labels")([...new Map(settings()[0].labels).set(name, text)]);
    return field(`label-${place}`, name, textBox(new Map(labels).get(name), take));
  };
  const count = otherModels().length;
  return card(
    t("report"),
    h(
      ".fields",
      field(
        "style",
        t("style"),
        select(worded("style", ["apa", "spss", "summary"]), style, set("style")),
      ),
      field(
        "digits",
        t("digits"),
        numberBox(digits, set("digits"), { min: 0, max: 15, placeholder: t("automatic") }),
      ),
    ),
    h(
      "div",
      checkbox(t("stars"), stars, set("stars")),
      count > 0 && checkbox(t("beside", { count }), beside, set("beside")),
    ),
    h("details", h("summary", t("labels")), h(".entries", names.map(label))),
    h(".formats", Object.entries(FORMATS).map(format)),
    progress(slot("report")),
    problem(slot("report").error),
  );
}

function files() {
  const get = (label, subject, body) =>
    button(label, () => fetchFile("file", subject, { body }), { symbol: "export" });
  return card(
    t("files"),
    h(".actions", get(t("model_file"), "model-file", model()), get(t("data_file"), "file")),
    h("p.hint", t("files_hint")),
    progress(slot("file")),
    problem(slot("file").error),
  );
}

function preview(names) {
  const shown = query("tables", path("tables"), request(names));
  return card(
    null,
    h("p.hint", t("tables_hint")),
    answer(shown, ({ html }) => fragment(html)),
  );
}

function code() {
  const listing = (key, text) =>
    h(
      ".listing",
      h("h3", t(key)),
      button(t("copy"), () => copyText(text), {
        kind: "quiet",
        symbol: "copy",
        "aria-label": t(`copy_${key}`),
      }),
      h("pre", { id: key }, text),
    );
  const view = ({ python, command }) => [listing("python", python), listing("command", command)];
  return card(
    null,
    h("p.hint", t("code_hint")),
    answer(query("code", path("code"), model()), view),
  );
}
