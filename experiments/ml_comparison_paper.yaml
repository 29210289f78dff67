extends: ml_comparison
description: The published protocol, with all the data, the authors' settings and each model under its own name.

split:
  window: null

preprocessing:
  fill: mean
  outliers: replace

models:
  - linear
  - ridge
  - lasso: {params: {alpha: 1.0}}
  - pls: {params: {components: 2}}
  - gp_exponential: {params: {length: 1.0, optimise: true}}
  - gp_dot: {params: {sigma0: 1.0, optimise: true}}
  - gp_matern: {params: {length: 1.0, nu: 1.5, optimise: true}}
  - svr_linear
  - svr_poly: {params: {gamma: 1.0, degree: 3, coef0: 0.0}}
  - svr_rbf: {params: {gamma: 1.0}}
  - svr_sigmoid: {params: {gamma: 1.0, coef0: 0.0}}
  - mlp_2
  - mlp_3
  - rf: {params: {max_depth: 7}}
  - bagging
  - gradient_boosting: {params: {feature_share: 1.0}}
  - adaboost: {params: {trees: 50}}
  - hist_boosting
  - lightgbm

tuning:
  sampler: none
