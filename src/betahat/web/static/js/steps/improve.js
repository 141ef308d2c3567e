// Step 5: better models, and how well a model predicts rows that it has not seen.

import { heading, tabs } from "../layout.js";
import { tabsAt } from "../places.js";

export const improve = () => [heading("improve", "predict"), tabs(tabsAt("improve.tabs"))];
