# python designs.py FOLDER && Rscript reference.R FOLDER > reference.json
suppressMessages(library(lmerTest))
folder <- commandArgs(TRUE)[1]
models <- jsonlite::read_json(file.path(folder, "models.json"))
control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10, maxfun = 1e5))

answer <- function(asked) {
  data <- read.csv(file.path(folder, paste0(asked$seed, ".csv")), stringsAsFactors = TRUE)
  data[c("outer", "h")] <- lapply(data[c("outer", "h")], factor)
  if (is.null(asked$weights)) data$w <- 1
  fit <- do.call(lmer, list(as.formula(asked$formula), data, !asked$ml, control, weights = data$w))
  table <- coef(summary(fit))
  spreads <- as.data.frame(VarCorr(fit))
  first <- subset(as.data.frame(ranef(fit)), grpvar %in% c("g", "g:outer") & startsWith(as.character(grp), "p00"))
  list(
    terms = rownames(table), estimate = table[, 1], std_error = table[, 2], df = table[, 3],
    log_likelihood = c(logLik(fit)), aic = AIC(fit), sigma = sigma(fit), singular = isSingular(fit),
    std_dev = I(sort(with(spreads, sdcor[is.na(var2) & grp != "Residual"]))),
    correlation = I(sort(with(spreads, sdcor[!is.na(var2)]))),
    mean = unlist(summary(emmeans::emmeans(fit, "f", lmer.df = "satterthwaite"))[2, 2:4], use.names = FALSE),
    f_test = unlist(anova(fit)["f", c("F value", "DenDF")], use.names = FALSE),
    effect = I(first$condval), effect_error = I(first$condsd), fitted = unname(fitted(fit)[1:3])
  )
}
found <- suppressWarnings(suppressMessages(lapply(models, answer)))
lines <- sapply(found, jsonlite::toJSON, auto_unbox = TRUE, digits = I(13))
cat("[\n", paste(lines, collapse = ",\n"), "\n]\n", sep = "")
