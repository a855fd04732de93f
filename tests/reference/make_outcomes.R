# Writes outcomes.json: fits by survival, MASS and glmmTMB, which the tests of those families repeat.
# Run from this folder: Rscript make_outcomes.R path/to/tables (needs those three and jsonlite).
suppressMessages({
  library(survival)
  library(glmmTMB)
})
table <- function(name) read.csv(file.path(commandArgs(TRUE), paste0(name, ".csv.gz")))
veteran <- table("veteran")
pbc <- table("pbc")
heart <- table("heart")
nmes <- table("nmes1988")
wvs <- transform(table("wvs"), poverty = ordered(poverty, c("Too Little", "About Right", "Too Much")))

set.seed(1)
n <- 400
d <- data.frame(x = round(rnorm(n), 2), z = round(runif(n), 2), w = sample(3, n, TRUE))
d$g <- sample(letters[1:3], n, TRUE)
d$h <- sample(40, n, TRUE)
own <- rnorm(40, sd = 0.6)[d$h]
d$stop <- ceiling(20 * rexp(n, exp(0.7 * d$x + own)))
d$start <- floor(d$stop * runif(n) * (d$z > 0.5))
d$event <- rbinom(n, 1, 0.75)
d$share <- round(rbeta(n, 8 * plogis(d$x / 2 - 1 + own), 8 * plogis(1 - d$x / 2 - own)), 5)
d$y <- round(d$x + own + rnorm(n) * exp(d$z), 2)
d$heavy <- round(d$x + rt(n, 3) * exp(d$z), 2)
d$count <- rnbinom(n, mu = d$w * exp(0.5 + d$x / 2 + own), size = 3) * rbinom(n, 1, plogis(2 - 2 * d$z))

cox <- function(fit, new, times) {
  curves <- lapply(seq_len(nrow(new)), function(i) summary(survfit(fit, new[i, ]), times = times))
  part <- function(name) sapply(curves, function(curve) c(curve[[name]]))
  list(
    coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), llf = fit$loglik[2],
    llnull = fit$loglik[1], bic = BIC(fit), concordance = unname(fit$concordance["concordance"]),
    martingale = unname(head(residuals(fit), 20)), times = times,
    schoenfeld = unname(apply(as.matrix(residuals(fit, "schoenfeld")), 2, function(r) sum(r^3))),
    survival = part("surv"), lower = part("lower"), upper = part("upper")
  )
}
exact <- coxph.control(eps = 1e-11)
tmb <- function(formula, data, family, ...) {
  fit <- glmmTMB(formula, data, family, ...)
  tables <- lapply(Filter(length, coef(summary(fit))), function(t) t[, 1:2, drop = FALSE])
  found <- do.call(rbind, tables)
  list(
    coef = unname(found[, 1]), se = unname(found[, 2]), llf = c(logLik(fit)), sigma = sigma(fit),
    df = unname(family_params(fit)), variance = unname(unlist(VarCorr(fit)$cond)),
    mean = unname(head(predict(fit, type = "response"), 5))
  )
}
ordered <- MASS::polr(poverty ~ religion + degree + country + gender + age, wvs, Hess = TRUE,
  control = list(reltol = 1e-14, ndeps = rep(1e-5, 9), maxit = 1000)
)
counts <- visits ~ health + gender + hospital + chronic + school
fits <- list(
  veteran = cox(coxph(Surv(time, status) ~ celltype + karno + age + trt, veteran, control = exact), veteran[c(1, 50), ], c(10, 100, 400)),
  strata = cox(coxph(Surv(time, status) ~ karno + age + strata(celltype), veteran, control = exact), veteran[c(1, 50), ], c(10, 100)),
  pbc = cox(coxph(Surv(time, status == 2) ~ age + edema + log(bili) + log(protime), pbc, control = exact), pbc[1:2, ], c(500, 3000)),
  heart = cox(coxph(Surv(start, stop, event) ~ age + year + surgery + transplant, heart, control = exact), heart[1:2, ], c(30, 900)),
  late = cox(coxph(Surv(start, stop, event) ~ x + z + strata(g), d, control = exact), d[1:2, ], c(3, 20)),
  offset = cox(coxph(Surv(stop, event) ~ x + offset(z), d, control = exact), d[1:2, ], c(3, 20)),
  clustered = cox(coxph(Surv(start, stop, event) ~ x + z + strata(g), d, cluster = h, control = exact), d[1:2, ], 3),
  weighted = cox(coxph(Surv(start, stop, event) ~ x + z, d, weights = w, cluster = seq_len(n), control = exact), d[1:2, ], 3),
  ordinal = list(
    coef = unname(coef(ordered)), thresholds = unname(ordered$zeta), llf = c(logLik(ordered)),
    se = unname(sqrt(diag(vcov(ordered)))), mean = unname(head(fitted(ordered), 5))
  ),
  zero_poisson = tmb(counts, nmes, poisson, ziformula = ~ insurance + chronic),
  zero_negative_binomial = tmb(counts, nmes, nbinom2, ziformula = ~ insurance + chronic),
  zero_exposed = tmb(count ~ x + offset(log(w)), d, nbinom2, ziformula = ~z),
  zero_mixed = tmb(count ~ x + offset(log(w)) + (1 | h), d, poisson, ziformula = ~z),
  beta = tmb(share ~ g + x, d, beta_family),
  beta_mixed = tmb(share ~ x + (1 | h), d, beta_family),
  scale = tmb(y ~ x, d, gaussian, dispformula = ~ g + z),
  scale_mixed = tmb(y ~ x + (1 | h), d, gaussian, dispformula = ~z),
  student_t = tmb(heavy ~ x, d, t_family, dispformula = ~z)
)
versions <- sapply(c("survival", "MASS", "glmmTMB"), function(p) format(packageVersion(p)))
found <- list(versions = as.list(versions), data = as.list(d), fits = fits)
jsonlite::write_json(found, "outcomes.json", digits = 10, auto_unbox = TRUE)
