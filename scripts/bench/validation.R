# Rscript validation.R EXTRACT.csv REPLICATES prints the wall time in seconds of rms's fit and validation.
suppressMessages(library(rms))
arguments <- commandArgs(trailingOnly = TRUE)
cohort <- read.csv(arguments[1])
start_time <- Sys.time()
model <- cph(survival::Surv(years, status) ~ rcs(x0, 4) + rcs(x1, 4) + x2 + x3, cohort, x = TRUE, y = TRUE)
optimism <- validate(model, B = as.integer(arguments[2]))
cat(as.numeric(Sys.time() - start_time, units = "secs"), "\n")
