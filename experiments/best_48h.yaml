description: Our own 48-hour forecaster, a blend of models that each learn from the whole network.

task:
  step: 1h
  horizon: 48

split:
  test: 365d

feature_sets:
  all:
    inputs: ["weather?", "pollutants?"]
    # known_ahead: [weather]  # with a weather forecast among the data
    # For other models that you add. The blend builds its own features.
    ozone_lags: 48
    same_hour: 7
    calendar: true

models: [blend]

tuning:
  metric: mae

# An explanation would refit the blend, and double the time. Ask for one with --set explain=winner.
explain: none
