# Writes survey.json: svyglm's fits to NHANES, which test_surveys.py repeats.
# Run from this folder: Rscript make_survey.R path/to/nhanes.csv.gz (needs survey and jsonlite).
suppressMessages(library(survey))
options(survey.lonely.psu = "adjust")
d <- subset(read.csv(commandArgs(TRUE), na.strings = ""), WTMEC2YR > 0)
d$diabetic <- as.integer(d$Diabetes == "Yes")
design <- function(ids, strata) {
  svydesign(ids = ids, strata = strata, weights = ~WTMEC2YR, nest = TRUE, data = d)
}
full <- design(~SDMVPSU, ~SDMVSTRA)

report <- function(formula, design, family = gaussian()) {
  fit <- svyglm(formula, design, family = family, control = glm.control(1e-13))
  table <- unname(summary(fit)$coefficients)
  list(coef = table[, 1], se = table[, 2], p = table[, 4], interval = unname(confint(fit)))
}
pressure <- BPSysAve ~ Gender + Age + BMI
jsonlite::write_json(
  list(
    gaussian = report(pressure, full),
    binomial = report(diabetic ~ Gender + Age + BMI, full, quasibinomial()),
    poisson = report(diabetic ~ Gender + Age + BMI, full, quasipoisson()),
    gamma = report(pressure, full, Gamma("log")),
    subset = report(pressure, subset(full, Age >= 70 & Race1 == "Mexican")),
    weights = report(pressure, design(~1, NULL)),
    strata = report(pressure, design(~1, ~SDMVSTRA)),
    units = report(pressure, design(~ interaction(SDMVPSU, SDMVSTRA), NULL))
  ),
  "survey.json", digits = 12, pretty = TRUE
)
