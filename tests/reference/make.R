# Writes r.json, the values that the tests expect. From the project's root:
#   .venv/bin/python -m tests.reference | Rscript tests/reference/make.R > tests/reference/r.json
# Needs the R packages brglm2, glmnet, jsonlite, MASS, pROC, rms, sandwich and survey.
suppressMessages({
  library(brglm2); library(glmnet); library(MASS); library(pROC); library(sandwich); library(splines)
  library(survey)
})
d <- read.csv(file("stdin"))
exact <- glm.control(epsilon = 1e-14, maxit = 100)
fit <- function(formula, ...) glm(formula, binomial, d, control = exact, ...)
summarised <- function(m) list(
  coefficients = coef(m), errors = sqrt(diag(vcov(m))), p_values = coef(summary(m))[, 4],
  deviance = deviance(m), null_deviance = m$null.deviance, aic = AIC(m), fitted = head(fitted(m), 20)
)
numeric <- vote ~ age + income + selfLR + TVnews
x <- model.matrix(numeric, d)[, -1]
plain <- fit(numeric)
table <- fit(vote ~ age + selfLR + school + party)
net <- function(...) as.vector(coef(glmnet(x, d$vote, family = "binomial", thresh = 1e-16, ...)))
firth <- function(formula) summarised(glm(
  formula, binomial, d, method = "brglmFit", type = "AS_mean", epsilon = 1e-10, maxit = 1000, slowit = 0.5
))
wald <- function(m, i) drop(coef(m)[i] %*% solve(vcov(m)[i, i], coef(m)[i]))
early <- glm(numeric, binomial, d[1:500, ], control = exact)
late <- d[-(1:500), ]
link <- predict(early, late, se.fit = TRUE)
surveyed <- function(ids) {
  m <- svyglm(numeric, svydesign(ids, weights = ~I(count * 1.5), data = d), family = quasibinomial, control = exact)
  list(coefficients = coef(m), errors = SE(m), p_values = coef(summary(m))[, 4], ci = unname(confint(m)))
}
cells <- aggregate(cbind(events = vote, trials = 1) ~ party + selfLR, d, sum)
grouped <- glm(cbind(events, trials - events) ~ party + selfLR, binomial, cells, control = exact)
overall <- anova(rms::lrm(vote ~ age * party + selfLR, d, eps = 1e-10))
years <- transform(d, t = age + 1950, start = 1.7e9 + 1e5 * town)
years <- transform(years, t2 = t^2, t3 = t^3, end = start + selfLR)
close <- glm(vote ~ t + t2 + t3 + start + end, binomial, years)
# The same space of columns, well conditioned, gives the intervals to full precision.
same <- predict(glm(vote ~ poly(age, 3) + town + selfLR, binomial, d, control = exact), se.fit = TRUE)
rival <- predict(glm(vote ~ age + selfLR, binomial, d[1:500, ], control = exact), late)
paired <- roc.test(roc(late$vote, link$fit, quiet = TRUE), roc(late$vote, rival, quiet = TRUE), method = "delong")
risk <- plogis(link$fit)
logit <- link$fit
knots <- quantile(logit, c(0.05, 0.35, 0.65, 0.95))
smooth <- rms::lrm(late$vote ~ rms::rcs(logit, knots), eps = 1e-10)
curve <- predict(smooth, data.frame(logit = quantile(logit, seq(0.005, 0.995, length.out = 50))), se.fit = TRUE)
line <- glm(late$vote ~ logit, binomial, control = exact)
shifted <- glm(late$vote ~ offset(logit), binomial, control = exact)
with_shift <- glm(numeric, binomial, d[1:500, ], offset = shift, control = exact)
own <- predict(with_shift, late) - late$shift

cat(jsonlite::toJSON(digits = 12, auto_unbox = TRUE, pretty = TRUE, list(
  plain = summarised(plain),
  weighted = summarised(glm(numeric, binomial, d, weights = count, offset = shift, control = exact)),
  no_intercept = summarised(fit(vote ~ age + party - 1)),
  table = summarised(table),
  school_wald = wald(table, grep("school", names(coef(table)))),
  interactions = summarised(fit(vote ~ age + party + school + age:party + party:school)),
  spline = predict(fit(vote ~ ns(age, df = 4) + selfLR),
                   data.frame(age = c(5, 19, 33, 60, 91, 120), selfLR = 4), type = "response"),
  robust = sqrt(diag(vcovHC(plain, "HC0"))),
  clustered = sqrt(diag(vcovCL(plain, d$town, type = "HC0"))),
  profile = suppressMessages(confint(profile(plain, del = 0.05, maxsteps = 200))),
  firth = firth(numeric),
  separated = firth(vote ~ age + selfLR + rare),
  ridge = net(alpha = 0, lambda = 0.05),
  lasso = net(alpha = 1, lambda = 0.03),
  raw_net = net(alpha = 0.5, lambda = 0.02, standardize = FALSE),
  weighted_net = net(alpha = 0.5, lambda = 0.02, weights = d$count, offset = d$shift),
  no_intercept_net = net(alpha = 0.5, lambda = 0.02, intercept = FALSE)[-1],
  survey = surveyed(~1),
  clustered_survey = surveyed(~town),
  trials = c(summarised(grouped), list(bic = BIC(grouped), df = df.residual(grouped),
                                       robust = sqrt(diag(vcovHC(grouped, "HC0"))))),
  with_interactions = list(age = overall[1, 1], party = overall[3, 1]),
  close = c(summarised(close), list(
    intervals = plogis(same$fit + outer(same$se.fit, qnorm(c(0.025, 0.975))))[1:5, ])),
  evaluation = list(
    ks = suppressWarnings(unname(ks.test(logit[late$vote == 1], logit[late$vote == 0])$statistic)),
    brier = unname(rms::val.prob(risk, late$vote, pl = FALSE)["Brier"]),
    observed_over_expected = sum(late$vote) / sum(risk),
    event_rate_ci = as.vector(prop.test(sum(late$vote), nrow(late), correct = FALSE)$conf.int),
    in_the_large = unname(c(coef(shifted), confint.default(shifted))),
    shares = lapply(list(
      sensitivity = risk[late$vote == 1] >= 0.9, specificity = risk[late$vote == 0] < 0.1,
      missed = risk[late$vote == 1] < 0.1, false_alarms = risk[late$vote == 0] >= 0.9,
      positive_predictive_value = late$vote[risk >= 0.9] == 1, negative_predictive_value = late$vote[risk < 0.1] == 0
    ), function(is) c(mean(is), suppressWarnings(prop.test(sum(is), length(is), correct = FALSE)$conf.int))),
    calibration_ci = unname(confint.default(line)),
    curve = unname(plogis(curve$linear.predictors + outer(curve$se.fit, qnorm(c(0.5, 0.025, 0.975))))),
    difference = unname(-diff(paired$estimate)), z = unname(paired$statistic), p_value = paired$p.value,
    new_intercept = unname(head(fitted(shifted))),
    new_slope = unname(head(fitted(line))),
    new_slope_with_offset = unname(head(fitted(glm(late$vote ~ own + offset(late$shift), binomial, control = exact))))
  ),
  held_out = list(
    auc_ci = as.vector(ci.auc(late$vote, link$fit, method = "delong", quiet = TRUE)),
    calibration = coef(glm(late$vote ~ link$fit, binomial, control = exact)),
    intervals = plogis(link$fit + outer(link$se.fit, qnorm(c(0.05, 0.95))))[1:5, ]
  )
)), "\n")
