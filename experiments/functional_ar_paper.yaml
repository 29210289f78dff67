extends: functional_ar
description: The published protocol, with the authors' settings and a refit before every day.

split:
  refit_every: 1d

models:
  var: {params: {order: 5}}

tuning:
  sampler: none
