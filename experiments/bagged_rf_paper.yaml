extends: bagged_rf
description: The published protocol, with one summer, shuffled rows and the whole grid of iterations and bag sizes.

task:
  latest_season: true

split:
  method: shuffled
  test: 0.16
  folds: 10

models:
  bagged_mlp: &grid
    search:
      iterations: [100, 200, 300, 400, 500]
      bag_size: [0.6, 0.7, 0.8, 0.9, 1.0]
  bagged_rtree: *grid
  bagged_reptree: *grid
  bagged_rf:
    <<: *grid
    params: {trees: 100}

tuning:
  sampler: grid
