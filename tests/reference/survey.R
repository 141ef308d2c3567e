# Writes survey.json: simulated answers with gaps, and their tables by R and psych.
suppressMessages({ library(psych); library(jsonlite) })
set.seed(16)
n <- 120
traits <- matrix(rnorm(3 * n), n) + 0.5 * rnorm(n)
d <- data.frame(sapply(1:9, function(j) pmin(5, pmax(1, round(3 + traits[, (j + 2) %/% 3] + rnorm(n, sd = 0.8))))))
names(d) <- items <- paste0("q", 1:9)
d$q2 <- 6 - d$q2
for (item in items) d[sample(n, 3), item] <- NA
d$pay <- round(rlnorm(n, 8, 0.5)); d$pay[1:4] <- NA
d$sex <- sample(c("f", "m"), n, TRUE)
d$team <- sample(c("a", "b", "c"), n, TRUE); d$team[5:6] <- NA
d$rank <- sample(c("w", "x", "y", "z"), n, TRUE, c(0.05, 0.1, 0.35, 0.5))

scale <- na.omit(with(d, data.frame(q1, q2 = 6 - q2, q3, q4)))
a <- alpha(scale, warnings = FALSE)
complete <- na.omit(d[items])
r <- cor(complete)
rotated <- function(k) {
  l <- unclass(principal(r, k, rotate = "none")$loadings)
  if (k > 1) l <- unclass(varimax(l, eps = 1e-15)$loadings)
  l <- l[, order(-colSums(l^2)), drop = FALSE]
  unname(sweep(l, 2, sign(colSums(l)), "*"))
}
pairs <- function(method, rows = d) combn(c("q1", "q2", "q7", "pay"), 2, simplify = FALSE, function(p) {
  found <- cor.test(rows[[p[1]]], rows[[p[2]]], method = method, exact = FALSE)
  c(found$estimate[[1]], found$p.value, sum(complete.cases(rows[p])))
})
test <- function(found) unname(c(found$statistic, found$parameter, found$p.value))
shape <- describe(d$pay, type = 2)
tables <- list(matrix(c(3, 1, 1, 3), 2), matrix(c(0, 9, 7, 2), 2), matrix(c(1, 90000, 6, 70000), 2),
               matrix(c(1, 2, 1, 0, 3, 3, 6, 1, 10, 10, 14, 9, 6, 7, 12, 11), 4),
               matrix(c(2, 0, 40, 31, 25, 60, 1, 4, 12, 33), 2), matrix(2, 3, 3))
large <- matrix(rpois(42, 8), 6); large[1, ] <- rpois(7, 2)
write_json(list(
  data = as.list(d),
  reliability = list(nobs = nrow(scale), alpha = a$total$raw_alpha, standardized_alpha = a$total$std.alpha,
                     item_total = a$item.stats$r.drop, alpha_if_deleted = a$alpha.drop$raw_alpha,
                     mean = a$item.stats$mean, std = a$item.stats$sd),
  loadings = list(kmo = KMO(r)$MSA, own_kmo = unname(KMO(r)$MSAi), eigenvalues = eigen(r)$values,
                  bartlett = unlist(cortest.bartlett(r, nrow(complete)), use.names = FALSE),
                  rotated = lapply(1:4, rotated)),
  pearson = pairs("pearson"), spearman = pairs("spearman"),
  listwise = pairs("spearman", na.omit(d[c("q1", "q2", "q7", "pay")])),
  shape = with(shape, c(n, mean, sd, min, max, skew, kurtosis)),
  welch_t = test(t.test(pay ~ sex, d)), welch_f = test(oneway.test(pay ~ team, d)),
  chi_square = test(chisq.test(d$sex, d$team, correct = FALSE)),
  fisher = fisher.test(d$rank, d$team, workspace = 2e7)$p.value,
  tables = lapply(tables, function(t) list(counts = t, p_value = fisher.test(t, workspace = 2e7)$p.value)),
  large = list(counts = large, p_value = fisher.test(large, simulate.p.value = TRUE, B = 4e5)$p.value)
), "survey.json", digits = NA, auto_unbox = TRUE, na = "null")
