# Writes lme4.json: fits by lme4 and glmmTMB, which test_against_lme4.py repeats.
# Run from this folder: Rscript make_lme4.R path/to/tables (needs lme4, glmmTMB and jsonlite).
suppressMessages({
  library(lme4)
  library(glmmTMB)
})
table <- function(name) read.csv(file.path(commandArgs(TRUE), paste0(name, ".csv.gz")))
sleepstudy <- table("sleepstudy")
oats <- table("oats")
math <- table("mathachieve")
toenail <- transform(table("toenail"), severe = outcome == "moderate or severe")

set.seed(1)
n <- 900
d <- data.frame(
  a = rep(1:90, each = 10), b = sample(25, n, TRUE), x = round(rnorm(n), 2), w = sample(3, n, TRUE)
)
d$top <- (d$a - 1) %/% 3
d$apex <- d$top %/% 3
effect <- function(g, sd) rnorm(max(g) + 1, sd = sd)[g + 1]
own <- effect(d$a, 0.9)
eta <- 0.6 * d$x + own + (0.3 * own + effect(d$a, 0.6)) * d$x + effect(d$b, 0.5)
d$y <- round(eta + effect(d$top, 1) + effect(d$apex, 1) + effect(d$b, 0.4) * d$x + rnorm(n), 2)
d$binary <- rbinom(n, 1, plogis(eta))
d$hits <- rbinom(n, d$w, plogis(eta))
d$count <- rpois(n, exp(eta / 2))
d$spread <- rnbinom(n, mu = exp(0.5 + 0.3 * d$x + own), size = 2)
d$positive <- round(rgamma(n, 4, 4 / exp(0.3 * d$x + own / 2)), 4)

spreads <- function(parts) {
  each <- function(v) list(sd = I(unname(attr(v, "stddev"))), corr = unname(attr(v, "correlation")))
  lapply(parts, each)
}
report <- function(fit) {
  list(
    coef = unname(fixef(fit)), se = unname(sqrt(diag(as.matrix(vcov(fit))))), scale = sigma(fit)^2,
    random = spreads(VarCorr(fit)), fitted = unname(head(predict(fit), 20)),
    llf = as.numeric(logLik(if (isLMM(fit)) refitML(fit) else fit))
  )
}
linear <- function(...) report(lmer(..., control = lmerControl("bobyqa")))
general <- function(...) report(glmer(..., control = glmerControl("bobyqa", tolPwrss = 1e-11)))
by_tmb <- function(...) {
  fit <- glmmTMB(...)
  list(
    coef = unname(fixef(fit)$cond), se = unname(sqrt(diag(vcov(fit)$cond))), dispersion = sigma(fit),
    random = spreads(VarCorr(fit)$cond), llf = as.numeric(logLik(fit))
  )
}
nails <- severe ~ treatment * time + (1 | patientID)
fits <- list(
  sleepstudy = linear(Reaction ~ Days + (Days | Subject), sleepstudy),
  uncorrelated = linear(Reaction ~ Days + (Days || Subject), sleepstudy),
  oats = linear(yield ~ Variety + nitro + (1 | Block / Variety), oats),
  mathachieve = linear(MathAch ~ SES + MEANSES + (SES | School), math),
  toenail = general(nails, toenail, binomial, nAGQ = 25),
  toenail_laplace = general(nails, toenail, binomial),
  crossed = linear(y ~ x + (x | a) + (x | b), d),
  weighted = report(lmer(y ~ x + (1 | a) + (1 | b), d, weights = w)),
  nested = linear(y ~ x + (x | a) + (1 | top) + (1 | apex) + (1 | b), d),
  binary = general(binary ~ x + (x | a) + (1 | b), d, binomial),
  trials = general(cbind(hits, w - hits) ~ x + (1 | a) + (1 | b), d, binomial),
  probit = general(binary ~ x + (1 | a), d, binomial("probit"), nAGQ = 15),
  count = general(count ~ x + (x | a) + offset(log(w)), d, poisson),
  negative_binomial = by_tmb(spread ~ x + (1 | a), d, nbinom2),
  gamma = by_tmb(positive ~ x + (1 | a), d, Gamma("log"))
)
jsonlite::write_json(list(data = as.list(d), fits = fits), "lme4.json", digits = 10, auto_unbox = TRUE)
