# Writes reference.json from table.csv, which is panels.panel(7, 50): Rscript reference.R
library(fixest)
d <- read.csv("table.csv")
d$price2 <- d$price^2 / 4 + d$other

instrumented <- function(exogenous, absorbed, weights, vcov) {
  fit <- function(text, data = d) feols(as.formula(text), data, weights = weights, vcov = vcov, fixef.tol = 1e-11)
  m <- fit(paste("y ~", exogenous, absorbed, "| price ~ z + other"))
  reduced <- function(y) fit(paste("u ~ z + other +", exogenous, absorbed), cbind(d, u = y))
  f <- function(model, names) {
    b <- coef(model)[names]
    drop(b %*% solve(vcov(model)[names, names], b)) / length(b)
  }
  first <- reduced(d$price)
  df <- degrees_freedom(first, "t")
  excess <- function(b) f(reduced(d$y - b * d$price), c("z", "other")) - qf(0.95, 2, df)
  b <- coef(m)[["fit_price"]]
  used <- d[obs(m), ]
  control <- fit(paste("y ~ price + v +", exogenous, absorbed), cbind(used, v = resid(first)))
  last <- c(setdiff(names(coef(m)), "fit_price"), "fit_price")
  list(
    estimate = unname(coef(m)[last]), std_error = unname(se(m)[last]), r_squared = 1 - weighted.mean(resid(m)^2, if (is.null(weights)) rep(1, nobs(m)) else used$w) / cov.wt(cbind(used$y), if (is.null(weights)) rep(1, nobs(m)) else used$w, method = "ML")$cov[1],
    first_f = f(first, c("z", "other")), endogeneity = f(control, "v"),
    anderson_rubin = c(uniroot(excess, b - c(5, 0), tol = 1e-12)$root, uniroot(excess, b + c(0, 5), tol = 1e-12)$root)
  )
}

plain <- feols(y ~ x | price ~ z + other, d)
z <- cbind(1, d$x, d$z, d$other)
x <- cbind(1, d$x, d$price)
weight <- solve(crossprod(rowsum(z * resid(plain), d$worker)))
gmm <- solve(t(x) %*% z %*% weight %*% t(z) %*% x, t(x) %*% z %*% weight %*% t(z) %*% d$y)
moments <- crossprod(z, d$y - x %*% gmm)
left <- resid(feols(price ~ x | price2 ~ z + other + I(z^2), d))
within <- feols(y ~ x + price | worker + firm + year, d, weights = ~w, cluster = ~worker, fixef.tol = 1e-11)
counts <- fepois(visits ~ x + price | worker + year, d, cluster = ~worker, ssc = ssc(K.adj = FALSE), glm.tol = 1e-12, fixef.tol = 1e-11)
# Its errors are from before its last step, so it starts again at the maximum.
counts <- update(counts, data = d[obs(counts), ], etastart = counts$linear.predictors)

jsonlite::write_json(list(
  classical = instrumented("x", "", NULL, "iid"),
  robust = instrumented("x + kind", "", ~w, "hetero"),
  clustered = instrumented("x", "| worker + year", ~w, ~worker),
  sargan = fitstat(plain, "sargan")$sargan$stat,
  hansen = drop(t(moments) %*% weight %*% moments),
  conditional_f = anova(lm(left ~ x, d), lm(left ~ x + z + other + I(z^2), d))$F[2] * 3 / 2,
  within = list(
    std_error = unname(se(within)), p_value = unname(pvalue(within)), r_squared = r2(within, "r2")[[1]],
    adj_r_squared = r2(within, "ar2")[[1]], within_r_squared = r2(within, "wr2")[[1]]
  ),
  counts = list(
    estimate = unname(coef(counts)), std_error = unname(se(counts)), nobs = nobs(counts),
    log_likelihood = counts$loglik, mcfadden_r_squared = 1 - counts$loglik / counts$ll_null
  )
), "reference.json", digits = NA, auto_unbox = TRUE)
