extends: daily_max
description: The published protocol, with today's inputs only, a random 80/20 split and the authors' grids.

# The random fifth chooses the winner, which is then applied to the last year.
split:
  method: shuffled
  validation: 0.2

feature_sets:
  recent: false

models:
  tanh_network: &neurons
    search: {hidden: {low: 2, high: 10}}
  rbf_network: &spreads
    search: {spread: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
  pc_linear: &strong
    select: {min_loading: 0.75}
  pc_tanh_network: {<<: [*neurons, *strong]}
  pc_rbf_network: {<<: [*spreads, *strong]}

tuning:
  sampler: grid
