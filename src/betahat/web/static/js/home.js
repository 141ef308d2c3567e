// Where a user starts: a new file, the demo data, or a data set from before.

import { call, upload } from "./api.js";
import { button, dropZone, iconButton } from "./controls.js";
import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { answer, card, problem, progress, toast } from "./layout.js";
import { query, retry, run, slot } from "./queries.js";
import { readingControls } from "./reading.js";
import { go, link } from "./state.js";
import { language, settings, t } from "./words.js";

let doomed = null;

async function open(work) {
  const dataset = await run("upload", work);
  if (dataset) go("data", null, dataset.id);
}

export function receive(file, reading = {}) {
  Object.assign(slot("upload"), { file, reading });
  open((options) => upload("datasets", file, { ...options, query: reading }));
}

export function home() {
  const sending = slot("upload");
  const demo = () => open((options) => call("POST", "demo", options));
  const hint = t("drop_hint", { megabytes: settings.uploadMegabytes });
  return h(
    ".home",
    h("h1", { tabindex: -1 }, t("welcome")),
    h("p.lead", t("welcome_lead")),
    dropZone("file", t("drop_title"), hint, receive),
    progress(sending),
    problem(sending.error),
    sending.error?.status === 400 && sending.file && anotherReading(sending),
    h("p.demo", t("no_file"), button(t("try_demo"), demo, { disabled: sending.pending })),
    answer(
      query("datasets", "datasets"),
      ({ datasets }) => datasets.length > 0 && earlier(datasets),
    ),
    problem(slot("delete").error),
    h("p.hint.private", t("privacy")),
  );
}

function anotherReading({ file, reading }) {
  const set = (name) => (value) => receive(file, { ...reading, [name]: value });
  return h("details.card", h("summary", t("read_another_way")), readingControls(reading, {}, set));
}

function earlier(datasets) {
  return card(t("your_data"), h("ul.datasets", datasets.map(entry)));
}

function entry({ id, name, rows, columns, created }) {
  const ask = (which) => () => {
    doomed = which;
    redraw();
    queueMicrotask(() => document.getElementById(`ask-${id}`)?.focus());
  };
  const when = new Date(created).toLocaleString(language, {
    dateStyle: "medium",
    timeStyle: "short",
  });
  return h(
    "li",
    { key: id },
    h(
      "a",
      { href: link("data", null, id) },
      icon("data"),
      h("span", h("strong", name), h("small", `${t("size", { rows, columns })} · ${when}`)),
    ),
    doomed === id
      ? h(
          ".confirm",
          h("span", t("delete_question")),
          button(t("delete"), () => remove(id, name), { kind: "danger" }),
          button(t("keep"), ask(null), { id: `ask-${id}` }),
        )
      : iconButton("trash", t("delete_named", { name }), ask(id), { id: `ask-${id}` }),
  );
}

async function remove(id, name) {
  if (await run("delete", () => call("DELETE", `datasets/${id}`))) toast(t("deleted", { name }));
  retry("datasets");
}
