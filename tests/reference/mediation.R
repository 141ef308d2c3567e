# Writes mediation.json: a small sample, and what lm gives for its blocks, slopes and paths.
set.seed(7)
n <- 90
d <- data.frame(x = round(rnorm(n, 3), 2), w = round(rnorm(n, 5, 2), 2), age = sample(20:60, n, TRUE),
                g = sample(c("a", "b", "c"), n, TRUE), k = round(runif(n, 0.5, 2), 2), noise = round(rnorm(n), 2))
d$m1 <- round(0.9 * d$x - 0.15 * d$x * d$w + 0.4 * d$w + rnorm(n, sd = 0.5), 2)
d$m2 <- round(0.3 * d$x + 0.5 * d$m1 + rnorm(n), 2)
d$y <- round(0.3 * d$x + 0.6 * d$m1 + 0.4 * d$m2 - 0.02 * d$age + (d$g == "b") + rnorm(n), 2)
b <- function(f, term, ...) coef(summary(lm(f, d, ...)))[term, 1:2]
sobel <- function(a, b) unname(a[1] * b[1] / sqrt(a[1]^2 * b[2]^2 + b[1]^2 * a[2]^2))
at <- mean(d$w) + c(-1, 0, 1) * sd(d$w)
out <- list(data = d)

steps <- list(lm(y ~ age, d), lm(y ~ age + x + w, d), lm(y ~ age + x + w + m1, d))
out$blocks <- list(
  beta = unname(coef(lm(scale(y) ~ scale(age) + scale(x) + scale(w) + scale(m1), d))[-1]),
  t = unname(coef(summary(steps[[3]]))[-1, 3]), vif = unname(car::vif(steps[[3]])),
  r_squared = sapply(steps, function(m) summary(m)$r.squared),
  f_change = c(anova(steps[[1]], steps[[2]])$F[2], anova(steps[[2]], steps[[3]])$F[2]))

added <- add1(lm(y ~ m1 + m2, d), ~ . + noise + g, test = "F")
out$left_out <- list(f = added$F[-1], p = added$`Pr(>F)`[-1],
  partial = cor(resid(lm(y ~ m1 + m2, d)), resid(lm(noise ~ m1 + m2, d))),
  tolerance = 1 - summary(lm(noise ~ m1 + m2, d))$r.squared)

full <- lm(m1 ~ age + x * w, d); main <- lm(m1 ~ age + x + w, d)
slopes <- summary(emmeans::emtrends(full, ~w, var = "x", at = list(w = at)))
v <- vcov(full)[c("x", "x:w"), c("x", "x:w")]; e <- coef(full)[c("x", "x:w")]; q <- qt(0.975, df.residual(full))^2
out$moderation <- list(change = summary(full)$r.squared - summary(main)$r.squared, f = anova(main, full)$F[2],
  slope = slopes$x.trend, std_error = slopes$SE,
  boundaries = sort(Re(polyroot(c(e[1]^2 - q * v[1, 1], 2 * (e[1] * e[2] - q * v[1, 2]), e[2]^2 - q * v[2, 2])))))

a1 <- b(m1 ~ x + age, "x"); a2 <- b(m2 ~ x + age, "x")
b1 <- b(y ~ x + m1 + m2 + age, "m1"); b2 <- b(y ~ x + m1 + m2 + age, "m2")
whole <- unname(c(b(y ~ x + age, "x")[1], b(y ~ x + m1 + m2 + age, "x")[1]))
out$parallel <- list(estimate = unname(c(whole, a1[1] * b1[1], a2[1] * b2[1])), sobel = c(sobel(a1, b1), sobel(a2, b2)))
serial <- function(d) {
  y <- coef(lm(y ~ x + m1 + m2 + age, d)); m1 <- coef(lm(m1 ~ x + age, d)); m2 <- coef(lm(m2 ~ x + m1 + age, d))
  unname(c(m1["x"] * y["m1"], m2["x"] * y["m2"], m1["x"] * m2["m1"] * y["m2"]))
}
first <- function(d) {
  m <- coef(lm(m1 ~ x * w + age, d)); y <- coef(lm(y ~ x + m1 + age, d))
  unname(c(m["x"] + m["x:w"] * at, m["x:w"]) * y["m1"])
}
second <- function(d) {
  m <- coef(lm(m1 ~ x + age, d)); y <- coef(lm(y ~ x + m1 * w + age, d))
  unname(m["x"] * c(y["m1"] + y["m1:w"] * at, y["m1:w"]))
}
weighted <- function(d) unname(coef(lm(m1 ~ g, d, weights = k))[-1] * coef(lm(y ~ g + m1, d, weights = k))["m1"])
for (name in c("serial", "first", "second", "weighted")) {
  f <- get(name)
  draws <- replicate(10000, f(d[sample(n, n, TRUE), ]))
  out[[name]] <- list(estimate = f(d), std_error = apply(draws, 1, sd),
                      conf_low = apply(draws, 1, quantile, 0.025, names = FALSE),
                      conf_high = apply(draws, 1, quantile, 0.975, names = FALSE))
}
jsonlite::write_json(out, "mediation.json", digits = NA, dataframe = "columns", auto_unbox = TRUE)
