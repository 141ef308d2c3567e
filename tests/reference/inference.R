# Writes inference.json. Run from this folder: Rscript inference.R
suppressPackageStartupMessages({
  library(car); library(sandwich); library(emmeans); library(splines); library(jsonlite)
})
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
set.seed(4)
n <- 300
pick <- function(levels, ...) sample(levels, n, replace = TRUE, ...)
d <- data.frame(
  x = round(rnorm(n, 2, 1.5), 2), z = round(rnorm(n, -1, 2), 2), p = round(rexp(n) + 0.2, 2),
  d = pick(0:1, prob = c(0.7, 0.3)), w = round(runif(n, 0.2, 4), 1),
  a = pick(c("a", "b", "c"), prob = c(0.5, 0.3, 0.2)), b = pick(c("u", "v"), prob = c(0.6, 0.4)),
  k = pick(c("p", "q", "r")), wide = sample(rep(sprintf("w%02d", 1:20), length.out = n)),
  firm = pick(1:60), e = pick(c("l", "m", "n"))
)
d$z <- round(d$z + 0.6 * d$x, 2)
# The cell of a = c and e = m is empty.
d$e[d$a == "c" & d$e == "m"] <- "l"
noise <- as.numeric(filter(rnorm(n), 0.4, "recursive")) * (1 + abs(d$z) / 2) + rnorm(60)[d$firm]
d$y <- round(3 + d$x - 0.3 * d$z + (d$a == "b") * (1 + 0.5 * d$x) + (d$b == "v") + log(d$p) + noise, 3)

fit_of <- function(formula, weighted, data = d) {
  arguments <- list(as.formula(formula), data = data)
  if (weighted) arguments$weights <- data$w
  do.call(lm, arguments)
}
covariance <- function(fit, kind) switch(kind,
  classical = vcov(fit, complete = FALSE),
  cluster = vcovCL(fit, cluster = d$firm, type = "HC1"),
  HAC = NeweyWest(fit, lag = 5, prewhite = FALSE, adjust = TRUE),
  vcovHC(fit, type = kind)
)
wald <- function(fit, rows, v, rhs = NULL) linearHypothesis(fit, rows, rhs, vcov. = v, test = "F")$F[2]
of_terms <- function(table, fit, column) table[attr(terms(fit), "term.labels"), column]

formulas <- c(
  "y ~ x + z", "y ~ x*z + log(p)", "y ~ a*b + x", "y ~ a*b*k", "y ~ x*a + z*b", "y ~ x*a*b",
  "y ~ a + a:x", "y ~ a + a:b", "y ~ 0 + x + z", "y ~ 0 + a*b + x", "y ~ 0 + a + k",
  "y ~ x:a + x:b", "y ~ poly(x, 2)*a", "y ~ wide + x + z", "y ~ x*wide + a", "y ~ 0 + z + wide"
)
grid <- list()
for (formula in formulas) for (weighted in c(FALSE, TRUE)) {
  fit <- fit_of(formula, weighted)
  usual <- options(contrasts = c("contr.sum", "contr.poly"))
  summed <- fit_of(formula, weighted)
  options(usual)
  k <- length(coef(fit))
  unit <- diag(k)
  sums <- list(
    of_terms(anova(fit), fit, "Sum Sq"), of_terms(Anova(fit), fit, "Sum Sq"),
    of_terms(Anova(summed, type = 3), fit, "Sum Sq")
  )
  # The last two coefficients: 2*first - last = 0.5, and last = -1.
  restrictions <- rbind(2 * unit[k - 1, ] - unit[k, ], unit[k, ])
  kinds <- list()
  for (kind in c("classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster")) {
    v <- covariance(fit, kind)
    terms <- setdiff(unique(fit$assign), 0)
    kinds[[kind]] <- list(
      std_error = unname(sqrt(diag(v))),
      overall = wald(fit, unit[fit$assign > 0, , drop = FALSE], v),
      test = wald(fit, restrictions, v, c(0.5, -1)),
      anova = list(
        sapply(terms, function(term) wald(fit, unname(qr.R(fit$qr))[fit$assign == term, , drop = FALSE], v)),
        of_terms(Anova(fit, vcov. = v), fit, "F"),
        of_terms(Anova(summed, type = 3, vcov. = covariance(summed, kind)), fit, "F")
      )
    )
  }
  grid[[length(grid) + 1]] <- list(
    formula = formula, weighted = weighted, sum_sq = sums, rss = deviance(fit),
    df = of_terms(anova(fit), fit, "Df"), kinds = kinds
  )
}

empty <- fit_of("y ~ a*e + x", FALSE)
# joint_tests rounds its F. A main effect is the one pair of adjusted means that can be estimated.
only_pair <- function(term) na.omit(summary(pairs(emmeans(empty, term)))$t.ratio)^2
marginal <- c(only_pair("a"), only_pair("e"), Anova(empty)[c("x", "a:e"), "F value"])
joint <- joint_tests(empty)
joint <- joint[match(c("a", "e", "x", "a:e"), joint[["model term"]]), ]
stopifnot(abs(joint$F.ratio - marginal) < 1e-3)
empty_cell <- list(
  list(df = of_terms(anova(empty), empty, "Df"), f_value = of_terms(anova(empty), empty, "F value")),
  list(df = of_terms(Anova(empty), empty, "Df"), f_value = of_terms(Anova(empty), empty, "F value")),
  list(df = joint$df1, f_value = marginal)
)

around <- function(v) mean(v) + c(-1, 0, 1) * sd(v)
numbers <- function(grid, adjust) {
  s <- summary(grid, infer = TRUE, adjust = adjust)
  list(estimate = s[[attr(s, "estName")]], std_error = s$SE, p_value = s$p.value, conf_low = s$lower.CL)
}
adjusted <- function(method, formula, term, by = NULL, at = NULL, weighted = FALSE, kind = "classical",
                     r_at = at, standardize = FALSE) {
  data <- d
  if (standardize) data[c("x", "z")] <- lapply(d[c("x", "z")], function(v) drop(scale(v)))
  if (standardize && !is.null(r_at)) r_at <- list(z = c(-1, 0, 1))
  fit <- fit_of(formula, weighted, data)
  common <- list(fit, data = data, at = as.list(r_at), vcov. = covariance(fit, kind))
  if (kind == "cluster") common$df <- length(unique(d$firm)) - 1
  found <- if (method == "means") {
    do.call(emmeans, c(common, list(specs = term, by = by)))
  } else {
    # A forward difference with this step has about six digits.
    do.call(emtrends, c(common, list(specs = by, var = term, delta.var = 1e-7)))
  }
  compared <- method == "means" || all(by %in% c("a", "b", "d", "wide"))
  list(
    method = method, formula = formula, term = term, by = by, at = at, weighted = weighted,
    kind = kind, standardize = standardize, table = numbers(found, "none"),
    pairs = if (compared) numbers(pairs(found), "holm")
  )
}
means <- list(
  adjusted("means", "y ~ a + b + x", "a"),
  adjusted("means", "y ~ a*b + x*z + d", "a"),
  adjusted("means", "y ~ a*b*k", "a", "b", weighted = TRUE),
  adjusted("means", "y ~ a*b + x", c("a", "b"), kind = "HC3"),
  adjusted("means", "y ~ a*log(p) + poly(x, 2) + I(z^2) + I(x*d)", "a", kind = "cluster"),
  adjusted("means", "y ~ a*bs(x, df = 5)", "a", "x", at = list(x = c(0, 3))),
  adjusted("means", "y ~ a*x + z", "a", at = list(x = 4)),
  adjusted("means", "y ~ a*x + k", "a", "x", r_at = list(x = around(d$x))),
  adjusted("means", "y ~ a*e + x", "a"),
  adjusted("means", "y ~ a*e + x", "a", "e"),
  adjusted("means", "y ~ 0 + k + a*d", "d", "a"),
  adjusted("means", "y ~ wide + x", "wide", kind = "HAC"),
  adjusted("means", "y ~ a*x + z", "a", standardize = TRUE),
  adjusted("slopes", "y ~ x*a + z", "x", "a"),
  adjusted("slopes", "y ~ x*a*b", "x", "a", weighted = TRUE, kind = "HC1"),
  adjusted("slopes", "y ~ x*a*b", "x", c("a", "b")),
  adjusted("slopes", "y ~ x*d", "x", "d"),
  adjusted("slopes", "y ~ x*wide", "x", "wide", kind = "cluster"),
  adjusted("slopes", "y ~ x*z + a", "x", "z", r_at = list(z = around(d$z))),
  adjusted("slopes", "y ~ x*z", "x", "z", r_at = list(z = around(d$z)), standardize = TRUE),
  adjusted("slopes", "y ~ x*log(p)", "x", "p", at = list(p = c(0.5, 2))),
  adjusted("slopes", "y ~ log(p)*a", "p", "a"),
  adjusted("slopes", "y ~ log(p)*a", "log(p)", "a"),
  adjusted("slopes", "y ~ poly(x, 3)*b", "x", "b"),
  adjusted("slopes", "y ~ x + I(x^2) + I(x*z)", "x", "x", at = list(x = c(0, 1, 4))),
  adjusted("slopes", "y ~ bs(x, df = 5)*b", "x", "b", at = list(x = 1))
)

write_json(
  list(data = as.list(d), grid = grid, empty_cell = empty_cell, means = means),
  "inference.json", digits = 12, auto_unbox = TRUE, null = "null", na = "null"
)
