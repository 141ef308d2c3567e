// Step 4: whether the table can be trusted, and what it says.

import { bare, termChoices } from "../columns.js";
import { button, field, segments, select, worded } from "../controls.js";
import { blocks, laidOut } from "../documents.js";
import { h } from "../dom.js";
import { downloadBar } from "../downloads.js";
import { icon } from "../icons.js";
import { answer, card, heading, tabs } from "../layout.js";
import { about, hasErrors, model, setModel } from "../model.js";
import { withFit } from "../needs.js";
import { offerButtons, optionInWords } from "../options.js";
import { tabsAt } from "../places.js";
import { figure } from "../plots.js";
import { query } from "../queries.js";
import { rowButton } from "../rows.js";
import { announce, choices, path } from "../state.js";
import { declared, t } from "../words.js";

const SIGNS = { ok: "done", warning: "problem", skipped: "close" };
const SHOWN_ELSEWHERE = ["notes", "paragraph", "code", "vif", "anova"];
const OF_TERMS = ["partial", "ccpr", "effects", "coefficients"];

export function check() {
  const parts = (fit) =>
    tabs({
      checks,
      plots: () => plots(fit),
      vif: () => card(null, answer(about("vif"), laidOut), downloadBar("vif")),
      anova,
      ...tabsAt("check.tabs", fit),
    });
  return [heading("check", "improve"), withFit((fit) => (hasErrors(fit) ? parts : plots)(fit))];
}

function plots({ plots: names, terms }) {
  const [choice, set] = choices("plot");
  const kind = [choice.kind, "residuals", ...Object.keys(names)].find((each) => each in names);
  const narrows = OF_TERMS.includes(kind) && terms.length > 1;
  const term = narrows && terms.includes(choice.term) ? choice.term : "";
  const drawn = query(`plot-${kind}`, path("plot"), model({ kind, terms: term ? [term] : null }));
  const options = [["", t("all_terms")], ...termChoices(terms)];
  return card(
    null,
    h(
      ".toolbar",
      segments("plot", t("plot"), Object.entries(names), kind, set("kind")),
      narrows && field("plot-term", declared("terms").label, select(options, term, set("term"))),
    ),
    h("div", { key: kind }, answer(drawn, figure)),
    h("p.hint", t("plot_hint")),
  );
}

function checks() {
  const asked = about("check");
  return answer(asked, ({ checks: found, cards, view }) => {
    const entry = ([key, { verdict, message, remedy }]) => {
      const { name, verdict: badge, advice, remark, rows } = cards[key];
      return h(
        "li.card",
        { key, class: verdict, "data-check": key },
        h("h2", icon(SIGNS[verdict]), name, h("span.badge", badge)),
        h("p", bare(message)),
        remark && h("p", bare(remark)),
        advice && h("p", advice.message),
        rows.length > 0 &&
          h(
            ".actions",
            rows.map((row) => rowButton(row)),
          ),
        remedy ? remedyButton(remedy, asked.pending) : advice && offerButtons(advice),
      );
    };
    const those = (warned) =>
      Object.entries(found).filter(([, c]) => (c.verdict === "warning") === warned);
    const tables = view.filter(({ key }) => key && !SHOWN_ELSEWHERE.includes(key));
    return [
      h("ul.verdicts", [...those(true), ...those(false)].map(entry)),
      card(null, blocks(tables), downloadBar("check")),
    ];
  });
}

function remedyButton({ formula, options }, disabled) {
  const apply = async () => {
    await setModel({ ...options, ...(formula && { formula }) });
    announce(t("applied"));
  };
  const named = Object.entries(options).filter(([name, value]) => value && declared(name));
  const label = named.map(([name, value]) => optionInWords(name, value)).join(", ");
  return button(label && !formula ? label : t("apply_advice"), apply, {
    disabled,
  });
}

function anova() {
  const [{ type }, set] = choices("anova", { type: 2 });
  const types = segments(
    "anova-type",
    t("anova_type"),
    worded("anova", [1, 2, 3]),
    type,
    set("type"),
  );
  return card(
    null,
    h(".toolbar", types),
    h("p.hint", t(`anova_${type}_hint`)),
    answer(about("anova", { type }), laidOut),
    downloadBar("anova"),
  );
}
