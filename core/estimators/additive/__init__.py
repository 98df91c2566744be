"""Learned shapes: a generalised additive model with pairs, fitted by empirical Bayes.

The model, which is that of an explainable boosting machine (Caruana and others, 2015), is

    logit(row) = baseline + Σ_t table_t[the row's cell in table t],

with a table for each column and for a few pairs. A table is a basis times coefficients β, as a
smooth is in R's mgcv. The coefficients are independent and normal, with the variances

    v_j = Σ_k scale_k · spectrum_kj,

where `priors` fixes the spectra, and each table has a few scales of its own. Given the scales,
`objective` is the convex

    Σ_i weight_i · log(1 + exp(-sign_i · logit_i)) + Σ_j β_j² / (2 v_j) + `monotone`'s penalty,

which L-BFGS minimises with the help of `preconditioner`. Given β, `variances` moves the scales
toward the maximum of the Laplace approximation to the marginal likelihood (Wood and Fasiolo, 2017).
`learner` alternates the two, and `tables` turns the result into a model's terms.

Rows are only looked up and summed by cell, so a pass costs the same whatever a table's size.
"""
