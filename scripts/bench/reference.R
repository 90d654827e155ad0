# Rscript reference.R EXTRACT.csv TASK RUN_COUNT prints the minimum wall time in seconds and the 5-year slope.
# Loading packages and reading the file are not timed.
suppressMessages({
  library(mets)
  library(prodlim)
})
arguments <- commandArgs(trailingOnly = TRUE)
cohort <- as.data.frame(data.table::fread(arguments[1]))

select_horizon <- function(horizon) {
  data.frame(cohort[c("years", "status")], x = qlogis(cohort[[paste0("risk_", horizon)]]))
}

fit_four_slopes <- function(censoring_formula) {
  for (horizon in c(1, 2, 3, 5)) {
    columns <- select_horizon(horizon)
    fit <- logitIPCW(Event(years, status) ~ x, data = columns, time = horizon, cens.model = censoring_formula)
  }
  fit$coef[[2]]
}

five_year_columns <- select_horizon(5)
fit_replicate <- function() {
  resample <- five_year_columns[sample.int(nrow(cohort), replace = TRUE), ]
  censoring <- prodlim(Hist(years, status) ~ 1, data = resample, reverse = TRUE)
  time_index <- findInterval(pmin(resample$years, 5), censoring$time, left.open = TRUE)
  is_observed <- resample$status > 0 | resample$years >= 5
  is_case <- resample$status == 1 & resample$years <= 5
  weights <- is_observed / c(1, censoring$surv)[time_index + 1]
  glm.fit(cbind(1, resample$x), is_case, weights = weights, family = quasibinomial())$coefficients[[2]]
}

run_task <- switch(arguments[2],
  marginal = function() fit_four_slopes(~1),
  cox = function() fit_four_slopes(~x),
  bootstrap = fit_replicate
)
min_seconds <- Inf
for (run in seq_len(as.integer(arguments[3]))) {
  start_time <- Sys.time()
  slope <- run_task()
  min_seconds <- min(min_seconds, as.numeric(Sys.time() - start_time, units = "secs"))
}
cat(min_seconds, slope, "\n")
