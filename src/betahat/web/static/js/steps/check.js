// Step 4: whether the table can be trusted, and what it says.

import { addButton } from "../chapter.js";
import { bare } from "../columns.js";
import { button, segments, worded } from "../controls.js";
import { blocks } from "../documents.js";
import { h } from "../dom.js";
import { downloadBar, result } from "../downloads.js";
import { icon } from "../icons.js";
import { answer, card, heading, tabs } from "../layout.js";
import { about, applyAdvice, hasErrors, plot } from "../model.js";
import { withFit } from "../needs.js";
import { offerButtons, optionInWords, termPicker } from "../options.js";
import { tabsAt } from "../places.js";
import { figure } from "../plots.js";
import { rowButton } from "../rows.js";
import { choices } from "../state.js";
import { declared, t } from "../words.js";

const SIGNS = { ok: "done", warning: "problem", skipped: "close" };
const SHOWN_ELSEWHERE = ["specification", "notes", "paragraph", "code", "vif", "anova"];
const OF_TERMS = ["partial", "ccpr", "effects", "coefficients"];

export function check() {
  const parts = (fit) =>
    tabs({
      checks,
      plots: () => plots(fit),
      vif: () => card(null, result(about("vif"))),
      anova,
      ...tabsAt("check.tabs", fit),
    });
  return [heading("check", "improve"), withFit((fit) => (hasErrors(fit) ? parts : plots)(fit))];
}

function plots({ plots: names, terms }) {
  const [choice, set] = choices("plot");
  const kind = [choice.kind, "residuals", ...Object.keys(names)].find((each) => each in names);
  const narrows = OF_TERMS.includes(kind) && terms.length > 1;
  const [chosen, picker] = narrows ? termPicker("plot", terms) : [];
  const drawn = plot(kind, chosen);
  return card(
    null,
    h(".toolbar", segments("plot", t("plot"), Object.entries(names), kind, set("kind")), picker),
    h("div", { key: kind }, answer(drawn, figure)),
    h("p.hint", t("plot_hint")),
    !drawn.error && h(".download", addButton("plot", drawn.body)),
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
      card(null, blocks(tables), downloadBar(asked)),
    ];
  });
}

function remedyButton({ formula, options }, disabled) {
  const apply = () => applyAdvice({ ...options, ...(formula && { formula }) });
  const named = Object.entries(options).filter(([name, value]) => value && declared(name));
  const label = named.map(([name, value]) => optionInWords(name, value)).join(", ");
  return button(label && !formula ? label : t("apply_advice"), apply, { disabled });
}

function anova() {
  const [{ type }, set] = choices("anova", { type: 2 });
  const types = worded("anova", [1, 2, 3]);
  return card(
    null,
    h(".toolbar", segments("anova-type", t("anova_type"), types, type, set("type"))),
    h("p.hint", t(`anova_${type}_hint`)),
    result(about("anova", { type })),
  );
}
