// Where a user starts: a new file, the demo data, or a data set from before.

import { call, upload } from "./api.js";
import { button, dropZone, iconButton } from "./controls.js";
import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { answer, card, problem, progress } from "./layout.js";
import { query, retry, run, slot, slotsUnder } from "./queries.js";
import { anotherReading } from "./reading.js";
import { go, link } from "./state.js";
import { toast } from "./toast.js";
import { language, settings, t } from "./words.js";

let doomed = null;
let count = 0;

const uploads = () => slotsUnder("upload/");

async function send(name, file, reading) {
  Object.assign(slot(name), { file, reading });
  const dataset = await run(name, (options) =>
    upload("datasets", file, { ...options, query: reading }),
  );
  retry("datasets");
  return dataset;
}

/** A single file opens at once. Several are all kept, and the user picks one from the list. */
export async function receive(files) {
  for (const earlier of uploads()) earlier.error = null;
  const kept = await Promise.all(files.map((file) => send(`upload/${++count}`, file, {})));
  if (files.length > 1) toast(t("files_kept", { count: kept.filter(Boolean).length }));
  else open(kept[0]);
}

const open = (dataset) => dataset && go("data", null, dataset.id);

export function home() {
  const demo = (label, query) => {
    const add = () => run("demo", (options) => call("POST", "demo", { ...options, query }));
    return button(label, async () => open(await add()), { disabled: slot("demo").pending });
  };
  const hint = t("drop_hint", { megabytes: settings.uploadMegabytes });
  return h(
    ".home",
    h("h1", { tabindex: -1 }, t("welcome")),
    h("p.lead", t("welcome_lead")),
    dropZone("file", t("drop_title"), hint, receive),
    uploads().map(outcome),
    h("p.demo", t("no_file"), demo(t("try_demo")), demo(t("try_survey"), { survey: true })),
    problem(slot("demo").error),
    answer(
      query("datasets", "datasets"),
      ({ datasets }) => datasets.length > 0 && earlier(datasets),
    ),
    problem(slot("delete").error),
    h("p.hint.private", t("privacy")),
  );
}

function outcome(sending) {
  const { name, error, file, reading } = sending;
  if (!error) return progress(sending);
  const reread = async (changes) => open(await send(name, file, { ...reading, ...changes }));
  return h(
    ".card",
    { key: name },
    h("strong", file.name),
    progress(sending),
    problem(error, null, reread),
    error.status === 400 && anotherReading(file, reading, reread),
  );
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
          button(t("delete"), () => remove(id, name), {
            kind: "danger",
            disabled: slot("delete").pending || slot("delete").data?.deleted === id,
          }),
          button(t("keep"), ask(null), { id: `ask-${id}` }),
        )
      : iconButton("trash", t("delete_named", { name }), ask(id), { id: `ask-${id}` }),
  );
}

async function remove(id, name) {
  if (await run("delete", () => call("DELETE", `datasets/${id}`))) toast(t("deleted", { name }));
  retry("datasets");
}
