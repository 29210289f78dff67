description: Each morning, what will ozone do today and on the next two days, and what do weather and chemistry forecasts add?

task:
  step: 1h
  origin_hour: 7
  horizon: 64

split:
  test: 365d

feature_sets:
  all:
    inputs: ["weather?", "pollutants?"]
    known_ahead: ["forecasts?"]  # whatever the data's forecast archives hold
    ablate: [forecasts]  # with archives, also run without them
    # For ridge and lightgbm. The blend builds its own features.
    ozone_lags: 24
    same_hour: 7
    calendar: true

models:
  blend: {params: {pooled_mlp__networks: 8}}  # half the default, as it is fitted for each fold and feature set
  ridge: {params: {alpha: 300}}  # one forecast a day gives few rows, which want a strong penalty
  lightgbm:

tuning:
  sampler: none

explain: none  # an explanation refits the winner, and forecasts many times over
