# Time rstanarm with its defaults: Rscript peer.R TABLE.csv FORMULA FAMILY
# One JSON line is printed after the fit, and one after LOO.
suppressMessages(library(rstanarm))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
formula <- as.formula(arguments[2])
fitter <- if (grepl("|", arguments[2], fixed = TRUE)) stan_glmer else stan_glm
family <- eval(str2lang(arguments[3]))
cores <- parallel::detectCores()
cat("loaded\n")

seconds <- system.time(fit <- fitter(formula, table, family = family, cores = cores, seed = 1, refresh = 0))
cat(sprintf('{"fit_seconds": %f}\n', seconds[["elapsed"]]))
scoring <- system.time(scores <- loo(fit, cores = cores))
cat(sprintf('{"loo_seconds": %f, "elpd_loo": %f}\n', scoring[["elapsed"]], scores$estimates[1, 1]))
