// The kind of standard errors, with the options that only one kind has.

import { setModel } from "../model.js";
import { modelOption, optionField, place } from "../options.js";
import { add } from "../places.js";
import { analysis, choices } from "../state.js";
import { declared, t } from "../words.js";

place("model", "vcov", "cluster", "lags");

add("model.options", () => {
  const { vcov, cluster, penalty } = analysis.model;
  if (penalty && !vcov && !cluster) return null;
  const [{ clustered }, set] = choices("errors");
  const kind = cluster || (clustered && !vcov) ? "cluster" : (vcov ?? "classical");
  const setKind = (to) => {
    set("clustered")(to === "cluster");
    setModel({ vcov: to === "cluster" ? null : to, cluster: null, lags: null });
  };
  const setCluster = (to) => {
    setModel({ cluster: to });
    set("clustered")(!to?.length);
  };
  return [
    optionField("vcov", kind, setKind, {
      choices: [...declared("vcov").choices, ["cluster", t("vcov_cluster")]],
      hint: t(`vcov_${kind.startsWith("HC") ? "HC" : kind}_hint`),
    }),
    kind === "cluster" && modelOption("cluster", { unset: t("choose"), set: setCluster }),
    kind === "HAC" && modelOption("lags"),
  ];
});
