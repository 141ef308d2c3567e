# Rscript selection.R, in this folder, writes selection.json.
library(jsonlite)
library(leaps)

set.seed(5)
n <- 120
x <- matrix(rnorm(n * 16), n)
for (j in 2:16) x[, j] <- 0.8 * x[, j - 1] + 0.6 * x[, j]
d <- setNames(as.data.frame(round(x, 3)), paste0("x", 1:16))
d$g <- sample(c("a", "b", "c", "d"), n, TRUE)
d$h <- sample(c("u", "v", "w"), n, TRUE)
d$w <- round(runif(n, 0.2, 4), 2)
d$proxy <- round(d$x1 + d$x9 + rnorm(n, sd = 0.5), 3)
d$y <- round(with(d, 1 + x1 + x9 - 0.5 * x4 + 0.4 * x14 + (g == "b") * (1 + x1) + rnorm(n)), 3)

stepped <- function(formula, method, criterion, weighted) {
  d$weight <- if (weighted) d$w else 1
  environment(formula) <- environment()
  start <- lm(if (method == "backward") formula else y ~ 1, d, weights = weight)
  scale <- if (criterion == "cp") sigma(lm(formula, d, weights = weight))^2 else 0
  k <- if (criterion == "bic") log(n) else 2
  end <- step(start, formula, scale, method, trace = 0, k = k)
  # R's AIC() counts the variance as a parameter, and step() leaves out a constant.
  last <- tail(end$anova[[ncol(end$anova)]], 1)
  offset <- if (criterion == "cp") 0 else AIC(end, k = k) - k - last
  list(
    formula = paste(deparse(formula), collapse = ""), method = method, criterion = criterion,
    weighted = weighted, steps = I(as.character(end$anova$Step[-1])),
    scores = I(end$anova[[ncol(end$anova)]] + offset), rss = deviance(end)
  )
}

formulas <- list(
  y ~ x1 + x2 + x3 + x4 + x5 + x8 + x9 + x10 + x14 + x15 + proxy + g + h,
  y ~ (x1 + x9 + g + h)^2 + x4 + proxy
)
grid <- expand.grid(
  formula = 1:2, method = c("forward", "backward", "both"), criterion = c("aic", "bic", "cp"),
  weighted = c(FALSE, TRUE), stringsAsFactors = FALSE
)
steps <- lapply(seq_len(nrow(grid)), function(i) {
  with(grid[i, ], stepped(formulas[[formula]], method, criterion, weighted))
})

numbers <- c(paste0("x", 1:16), "proxy")
best <- summary(regsubsets(d[numbers], d$y, nvmax = 17))
subsets <- c(
  list(candidates = numbers, terms = apply(best$which[, -1], 1, function(r) I(numbers[r]))),
  best[c("rss", "cp", "bic", "adjr2")]
)
names(subsets$terms) <- NULL

write_json(
  list(data = as.list(d), steps = steps, subsets = subsets), "selection.json",
  digits = NA, auto_unbox = TRUE
)
