// Each feature adds itself to the places that `places.js` names. They appear in this order.

import "./raw_rows.js";
import "./scales.js";
import "./survey_tables.js";
import "./generalized.js";
import "./interactions.js";
import "./mixed.js";
import "./panel.js";
import "./periods.js";
import "./standard_errors.js";
import "./filter.js";
import "./leave_out.js";
import "./means.js";
import "./mediation.js";
import "./suggestions.js";
import "./improvement.js";
import "./selection.js";
import "./penalty.js";
import "./validation.js";
import "./blocks.js";
import "./comparison.js";
