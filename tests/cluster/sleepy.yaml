data: measurements.csv
task: {target: daily_max, horizon: 1}
split: {test: 60d, validation: 60d}
feature_sets:
  today: {inputs: [weather], ozone_lags: 1}
models:
  mine:
    model: sleepy.py:Sleepy
    search: {alpha: {low: 0.01, high: 1000, log: true}}
    memory_gb: 0.1
tuning: {trials: 12}
