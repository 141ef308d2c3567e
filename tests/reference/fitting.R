# Writes fitting.json: simulated rows and R's answers for them. Run from this folder.
set.seed(20)
n <- 90
d <- data.frame(
  x = round(rnorm(n, 10, 3), 2), z = round(runif(n, 1, 50), 1), w = round(runif(n, 0.2, 3), 2),
  g = sample(c("a", "b", "c"), n, TRUE), h = sample(c("lo", "up"), n, TRUE),
  k = sample(rep(1:9, 10)), stringsAsFactors = FALSE
)
d$y <- round(20 + d$x + log(d$z) + 2 * (d$g == "b") + d$k / 3 + rnorm(n, 0, 2), 3)
d$x[c(4, 50)] <- NA
new <- data.frame(
  x = c(8, 11.5, 30), z = c(5, 20, 70), w = c(1, 2, 0.5), g = c("c", "a", "b"),
  h = c("up", "lo", "up"), k = c(2, 9, 1)
)
formulas <- c(
  "y ~ 1", "y ~ x + z", "y ~ x + z - 1", "y ~ x * g", "y ~ g * h", "y ~ 0 + g + h", "y ~ g:h - 1",
  "y ~ g:x", "y ~ g + g:h", "y ~ 0 + x + g", "y ~ (x + z + g)^2", "y ~ x * g * h", "y ~ C(k) + x",
  "y ~ C(k) * x", "y ~ C(k):x + C(k):z", "y ~ 0 + C(k) + g", "y ~ C(k) + h + C(k):poly(z, 2)",
  "log(y) ~ sqrt(z) + I(x^2) + I(x > 10)", "y ~ poly(z, 4) + x", "y ~ bs(z, df=6) + x",
  "y ~ bs(z, df=3, degree=1) * h", "y ~ scale(z) + sin(x)", "y ~ x + z + I(x + z)"
)
library(splines)
complete <- na.omit(d)
answer <- function(text, weighted) {
  formula <- as.formula(gsub("C(", "factor(", text, fixed = TRUE))
  rows <- if ("x" %in% all.vars(formula)) complete else d
  fit <- if (weighted) lm(formula, rows, weights = w) else lm(formula, rows)
  s <- summary(fit)
  interval <- function(kind) unname(suppressWarnings(
    predict(fit, new, interval = kind, weights = if (weighted) new$w else 1)
  ))
  list(
    formula = text, weighted = weighted, estimate = I(unname(coef(fit))),
    std_error = I(unname(sqrt(diag(vcov(fit))))), conf_low = I(unname(confint(fit)[, 1])),
    r_squared = s$r.squared, adj_r_squared = s$adj.r.squared, sigma = s$sigma,
    f_statistic = if (is.null(s$fstatistic)) NA else unname(s$fstatistic[1]),
    log_likelihood = as.numeric(logLik(fit)),
    prediction = interval("prediction"), confidence = interval("confidence")
  )
}
fits <- c(lapply(formulas, answer, FALSE), lapply(formulas, answer, TRUE))
jsonlite::write_json(
  list(data = d, new = new, fits = fits), "fitting.json",
  digits = I(15), dataframe = "columns", auto_unbox = TRUE, na = "null"
)
