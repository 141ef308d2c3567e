// Step 6: predictions for typed values, and for a file.

import { download, withFile } from "../api.js";
import { button, dropZone, field, radios, select, textBox } from "../controls.js";
import { h } from "../dom.js";
import { about, model } from "../formula.js";
import { answer, card, heading, noteList, problem, progress, split } from "../layout.js";
import { withFit } from "../needs.js";
import { query, run, slot } from "../queries.js";
import { readingControls } from "../reading.js";
import { choices, path } from "../state.js";
import { t } from "../words.js";

const FORMATS = [
  ["xlsx", "Excel (.xlsx)"],
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["parquet", "Parquet"],
];
const settings = () => choices("predict", { interval: "prediction", format: "csv", values: [] });

export function predict() {
  const needed = () => query("inputs", path("inputs"), model());
  return [heading("predict", "export"), withFit(() => answer(needed(), form))];
}

function form({ inputs }) {
  const [{ interval, values }, set] = settings();
  const typed = new Map(values);
  const valueOf = ({ name, typical }) => typed.get(name) ?? typical;
  const control = (input, place) => {
    const { name, kind, levels, range } = input;
    const take = (value) => set("values")([...new Map(settings()[0].values).set(name, value)]);
    const box = levels
      ? select(
          levels.map((level) => [level, level]),
          valueOf(input),
          take,
        )
      : textBox(valueOf(input), take, { type: kind, step: "any", pause: 250 });
    return field(`input-${place}`, name, box, { hint: range });
  };
  const kinds = ["prediction", "confidence"].map((k) => [
    k,
    t(`interval_${k}`),
    t(`interval_${k}_hint`),
  ]);
  const row = Object.fromEntries(inputs.map((input) => [input.name, valueOf(input)]));
  return split(
    [
      card(
        t("values"),
        h(".entries", inputs.map(control)),
        values.length > 0 &&
          button(t("typical_values"), () => set("values")([]), { kind: "quiet", symbol: "undo" }),
      ),
    ],
    [
      card(
        null,
        h(
          ".beside",
          answer(about("predict", { rows: [row], interval }), prediction),
          radios("interval", t("interval"), kinds, interval, set("interval")),
        ),
      ),
      forFile(inputs),
    ],
  );
}

function prediction({ headline, notes }) {
  const figure = ({ label, value, interval }) =>
    h("div", h("dt", label), h("dd.large", value), h("dd", interval));
  return [h("dl.forecast", { "aria-live": "polite" }, headline.map(figure)), noteList(notes)];
}

function send(file, reading = {}) {
  const [{ interval, format }] = settings();
  Object.assign(slot("predictions"), { file, reading, data: null, error: null });
  run("predictions", ({ signal, onProgress }) => {
    onProgress({ task: t("predicting"), fraction: null });
    const body = withFile(file);
    body.append("model", JSON.stringify(model({ interval })));
    return download(path("predictions"), { body, signal, query: { ...reading, format } });
  });
}

function forFile(inputs) {
  const [{ format }, set] = settings();
  const sending = slot("predictions");
  const { data, error, file, reading } = sending;
  const names =
    inputs
      .slice(0, 20)
      .map(({ name }) => name)
      .join(", ") + (inputs.length > 20 ? ", …" : "");
  const reread = (name) => (value) => send(file, { ...reading, [name]: value });
  return card(
    t("predict_file"),
    h(".fields", field("format", t("download_as"), select(FORMATS, format, set("format")))),
    dropZone("new-data", t("drop_new"), t("drop_new_hint", { names }), send),
    progress(sending),
    problem(error),
    error?.status === 400 &&
      h("details", h("summary", t("read_another_way")), readingControls(reading, {}, reread)),
    data && h("p.notice", { role: "status" }, t("downloaded", { name: data.name })),
    data && noteList(JSON.parse(decodeURIComponent(data.headers.get("betahat-notes")))),
  );
}
