# Writes table.csv, reference.json and wild.json. Run in this folder: Rscript reference.R
library(fixest)
library(sandwich)
set.seed(17)
rows <- expand.grid(year = 2010:2019, firm = sprintf("f%02d", 1:24), stringsAsFactors = FALSE)
id <- as.integer(factor(rows$firm))
rows$region <- letters[sample(5, nrow(rows), TRUE)]
rows$state <- (id - 1) %/% 3 + 1
rows$treated <- as.integer(id %% 2 == 0)
rows$x <- round(rnorm(nrow(rows)) + rnorm(24)[id] + rnorm(10)[rows$year - 2009], 3)
rows$w <- round(runif(nrow(rows), 0.5, 2), 2)
rows$y <- round(rows$x + rnorm(24)[id] + rnorm(10)[rows$year - 2009] + rows$treated * (rows$year > 2015) + rnorm(nrow(rows)), 3)
rows$count <- rpois(nrow(rows), exp(1 + 0.3 * rows$y))
rows <- rows[sample(nrow(rows), 215), ]
write.csv(rows, "table.csv", row.names = FALSE)

found <- function(m) list(estimate = unname(coef(m)), std_error = unname(se(m)), p_value = unname(pvalue(m)), nobs = nobs(m))
counts <- glm(count ~ x, poisson, rows, control = list(epsilon = 1e-14))
counts <- update(counts, start = coef(counts))
way <- function(g) vcovCL(counts, cluster = g, type = "HC0", cadjust = FALSE)
lagged <- function(model) found(feols(model, rows, panel.id = ~ firm + year, vcov = "iid"))
study <- feols(y ~ x + i(year, treated, ref = 2015) | firm + year, rows, cluster = ~firm)
jsonlite::write_json(list(
  two = found(feols(y ~ x + treated, rows, cluster = ~ firm + year, weights = ~w)),
  three = found(feols(y ~ x, rows, cluster = ~ firm + year + region)),
  negative = found(suppressWarnings(feols(y ~ x + factor(year), rows, cluster = ~ firm + year))),
  poisson = unname(sqrt(diag(way(rows$firm) + way(rows$year) - way(paste(rows$firm, rows$year))) * 10 / 9)),
  lags = lagged(y ~ l(x, 1) + l(x, 2) + f(w, 1)),
  differences = lagged(d(y) ~ d(x) + l(y, 1)),
  filtered = found(feols(y ~ before, subset(transform(rows, before = x[match(paste(firm, year - 1), paste(firm, year))]), year >= 2015), vcov = "iid")),
  pooled_study = found(feols(y ~ x + i(year, treated, ref = 2015), rows, vcov = "iid")),
  study = found(study),
  earlier = wald(study, "201[0-4]", print = FALSE)[c("stat", "p", "df1", "df2")]
), "reference.json", digits = NA, auto_unbox = TRUE)

# Every resample of the restricted wild cluster bootstrap, refitted with dummies.
wild <- function(model, cluster, multipliers, null = 0, other = NULL) {
  x <- model.matrix(model, rows) * sqrt(rows$w)
  y <- (rows$y - null * rows$x) * sqrt(rows$w)
  x <- x[, qr(x)$pivot[seq_len(qr(x)$rank)]]
  a <- (x %*% solve(crossprod(x)))[, "x"]
  u <- qr.resid(qr(x[, colnames(x) != "x"]), y)
  v <- t(expand.grid(rep(list(multipliers), max(cluster))))
  t2 <- function(ys) {
    s <- function(g) colSums(rowsum(a * qr.resid(qr(x), ys), g)^2)
    variance <- s(cluster) + if (is.null(other)) 0 else s(other) - s(paste(cluster, other))
    ifelse(variance > 0, colSums(a * ys)^2 / variance, NA)
  }
  mean(t2(y - u + u * v[cluster, ]) >= t2(cbind(y)) * (1 - 1e-9), na.rm = TRUE)
}
firm <- as.integer(factor(rows$firm))
webb <- c(-1, 1) %o% sqrt(1:3 / 2)
jsonlite::write_json(list(
  webb = sapply(c(0, 0.8), function(b) wild(~ x + treated, (firm - 1) %/% 5 + 1, webb, b)),
  signs = sapply(c(0, 0.8), function(b) wild(~ x + firm + factor(year), (firm + 1) %/% 2, c(-1, 1), b)),
  crossing = sapply(c(0, 0.8), function(b) wild(~ x + factor(year), (firm + 1) %/% 2, c(-1, 1), b)),
  two_ways = sapply(c(0, 0.8), function(b) wild(~ x + firm, as.integer(factor(rows$region)), webb, b, rows$year))
), "wild.json", digits = NA)
