# Writes table.csv and reference.json: Rscript reference.R, in this folder.
suppressMessages({library(MASS); library(sandwich); library(car); library(logistf)
  library(marginaleffects); library(emmeans); library(jsonlite)})
set.seed(15)
n <- 160
d <- data.frame(x = round(rnorm(n), 2), z = round(runif(n, 1, 9), 1), g = sample(c("a", "b", "c"), n, TRUE),
  w = sample(1:4, n, TRUE), t = round(runif(n, 0.5, 2), 1), site = rep(1:16, 10), n = sample(4:20, n, TRUE))
s <- 0.3 * d$x - 0.06 * (d$z - 5) + 0.3 * (d$g == "c")
d$yes <- rbinom(n, 1, plogis(3 * s - 0.5))
d$hits <- rbinom(n, d$n, 0.35 + s / 6)
d$count <- rnbinom(n, mu = d$t * 8 * exp(s / 2), size = 4)
d$cost <- round(rgamma(n, 6, 6 / (3 * exp(s / 2))), 3)
d$rare <- ifelse(d$g == "a", 0, d$yes)
write.csv(d, "table.csv", row.names = FALSE)

tight <- glm.control(1e-16, 500)
errors <- function(v) unname(sqrt(diag(v)))
# R takes its weights from before the last step, so each fit is started again from its own end.
again <- function(call) {
  fit <- suppressWarnings(eval(call))
  for (i in 1:60) { call$start <- coef(fit); fit <- suppressWarnings(eval(call)) }
  fit
}
links <- list(binomial = c("logit", "probit", "cloglog"), trials = c("logit", "probit", "cloglog", "log", "identity"),
  poisson = c("log", "identity"), quasipoisson = c("log", "identity"), negbin = c("log", "identity"),
  gamma = c("log", "inverse", "identity"), gaussian = c("log", "inverse", "identity"))
responses <- c(binomial = "yes", trials = "hits", poisson = "count", quasipoisson = "count", negbin = "count",
  gamma = "cost", gaussian = "cost")
grid <- list()
for (name in names(links)) for (link in links[[name]]) for (weighted in c(FALSE, TRUE)) for (offset in c(FALSE, TRUE)) {
  right <- paste0("x + z + g", if (offset) " + offset(log(t) / 50)")
  formula <- as.formula(paste(if (name == "trials") "cbind(hits, n - hits)" else responses[[name]], "~", right))
  d$prior <- if (weighted) d$w else 1
  if (name == "negbin") {
    first <- suppressWarnings(eval(bquote(glm.nb(.(formula), d, weights = prior, link = .(as.name(link)), control = glm.control(1e-13, 200)))))
    family <- negative.binomial(first$theta, link)
  } else family <- get(switch(name, trials = "binomial", gamma = "Gamma", name))(link = link)
  fit <- again(bquote(glm(.(formula), .(family), d, weights = prior, control = tight)))
  whole <- if (name == "negbin") first else fit
  grid[[length(grid) + 1]] <- list(
    formula = paste(responses[[name]], "~", right),
    options = c(list(family = if (name == "trials") "binomial" else name, link = link),
      if (name == "trials") list(trials = "n"), if (weighted) list(weights = "w")),
    estimate = unname(coef(fit)), classical = errors(vcov(whole)), HC1 = errors(vcovHC(fit, "HC1")),
    HC3 = errors(vcovHC(fit, "HC3")), cluster = errors(vcovCL(fit, d$site, type = "HC0")),
    statistics = c(list(deviance = deviance(fit), null_deviance = fit$null.deviance,
      log_likelihood = as.numeric(logLik(whole)), aic = AIC(whole), bic = BIC(whole)),
      if (name == "negbin") list(theta = first$theta)),
    anova = if (name != "negbin") suppressWarnings(Anova(fit))[["LR Chisq"]])
}

logit <- again(quote(glm(yes ~ x * g + log(z), binomial, d, control = tight)))
counts <- again(quote(glm(count ~ x + I(x^2) + g + offset(log(t)), poisson, d, control = tight)))
summed <- update(logit, contrasts = list(g = "contr.sum"), start = NULL)
effects <- function(fit, ...) as.data.frame(avg_slopes(fit, numderiv = "richardson", ...))[c("term", "estimate", "std.error")]
groups <- cut(fitted(logit), quantile(fitted(logit), 0:10 / 10), include.lowest = TRUE)
size <- tapply(d$yes, groups, length); expected <- tapply(fitted(logit), groups, sum)
firth <- logistf(rare ~ x + g, d, control = logistf.control(maxit = 500, lconv = 1e-12, gconv = 1e-12, xconv = 1e-12),
  plcontrol = logistpl.control(maxit = 2000, lconv = 1e-10, xconv = 1e-10))
write_json(list(grid = grid,
  anova = list(anova(logit)$Deviance[-1], Anova(logit)[["LR Chisq"]], Anova(summed, type = 3)[["LR Chisq"]]),
  effects = list(logit = effects(logit), counts = effects(counts, variables = c("x", "g"))),
  means = as.data.frame(emmeans(counts, "g", type = "response", offset = 0))[c("rate", "SE")],
  influence = list(leverage = unname(hatvalues(logit)), studentized = unname(rstudent(logit)), cooks = unname(cooks.distance(logit))),
  auc = unname(wilcox.test(fitted(logit)[d$yes == 1], fitted(logit)[d$yes == 0])$statistic) / prod(table(d$yes)),
  classified = unclass(unname(table(d$yes, fitted(logit) >= 0.4))),
  hosmer_lemeshow = sum((tapply(d$yes, groups, sum) - expected)^2 / (expected * (1 - expected / size))),
  unadjusted = unname(c(coef(glm(yes ~ x, binomial, d, control = tight))[-1], coef(glm(yes ~ g, binomial, d, control = tight))[-1])),
  firth = list(estimate = unname(coef(firth)), std_error = errors(firth$var), p_value = unname(firth$prob),
    conf_low = unname(firth$ci.lower), conf_high = unname(firth$ci.upper), lr_statistic = unname(-2 * diff(firth$loglik)))
), "reference.json", digits = I(13), auto_unbox = TRUE, na = "null", null = "null")
