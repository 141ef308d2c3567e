# Writes checks.json: simulated rows, and the diagnostics of several models by R, car and lmtest.
suppressMessages({ library(car); library(lmtest); library(jsonlite) })
set.seed(4)
n <- 90
d <- data.frame(a = round(rnorm(n), 3), b = round(rlnorm(n), 3), w = round(runif(n, 0.2, 3), 2),
                g = sample(c("p", "q", "r"), n, TRUE), h = sprintf("h%02d", rep(1:15, each = 6)))
d$c <- round(d$a + rnorm(n, sd = 0.3), 3)
d$y <- round(3 + d$a + 0.4 * d$a^2 + d$b / 2 + (d$g == "q") + rnorm(n) * exp(d$a / 3), 3)
d$y[7] <- d$y[7] + 7

one <- function(formula, weighted) {
  d$v <- if (weighted) d$w else rep(1, n)
  m <- lm(as.formula(formula), d, weights = v)
  x <- model.matrix(m)
  e <- weighted.residuals(m)
  f <- fitted(m)
  added <- function(z) {
    bigger <- lm(d$y ~ 0 + x + z, weights = d$v)
    df <- df.residual(m) - df.residual(bigger)
    (deviance(m) - deviance(bigger)) / df / sigma(bigger)^2
  }
  squares <- lm(e^2 ~ x)
  inflation <- suppressWarnings(suppressMessages(vif(m)))
  outlier <- outlierTest(m, cutoff = Inf, n.max = 1)
  plain <- !weighted && attr(terms(m), "intercept") == 1
  # Durbin and Watson's mean, tr(MA) / (n - k).
  residual_maker <- diag(n) - tcrossprod(qr.Q(qr(x * sqrt(d$v))))
  list(formula = formula, weighted = weighted,
       vif = unname(if (is.matrix(inflation)) inflation[, 1] else inflation),
       breusch_pagan = if (plain) unname(bptest(m)$statistic) else n * summary(squares)$r.squared,
       breusch_pagan_df = squares$rank - 1,
       reset = if (plain) unname(resettest(m)$statistic) else added(cbind(f^2, f^3)),
       square_of_a = added(d$a^2),
       durbin_watson = sum(diff(e)^2) / sum(e^2),
       durbin_watson_mean = sum(diff(residual_maker)^2) / df.residual(m),
       outlier = unname(outlier$rstudent), outlier_p = min(1, unname(outlier$bonf.p)),
       hc3 = unname(sqrt(diag(sandwich::vcovHC(m, "HC3")))),
       influence = unname(cbind(f, residuals(m), hatvalues(m), rstudent(m), cooks.distance(m),
                                dffits(m), dfbetas(m))[1:12, ]))
}
formulas <- c("y ~ a + b + c", "y ~ a * g + b", "y ~ a + c + h + g", "y ~ 0 + a + b",
              "y ~ 0 + g + a + log(b)")
cases <- c(lapply(formulas, one, FALSE), lapply(formulas, one, TRUE))
write_json(list(data = as.list(d), cases = cases), "checks.json", digits = I(15), auto_unbox = TRUE)
