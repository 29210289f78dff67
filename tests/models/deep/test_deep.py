import copy
from dataclasses import replace

import numpy as np
import pytest
import skops.io
import torch
from models.series_samples import ozone
from sklearn.base import clone
from torch import nn

from ozonelab.errors import NotApplicable, OzonelabError, SpecError
from ozonelab.models.deep.blocks import FAMILIES, Convolution, Dropout, PairMaximum
from ozonelab.models.deep.inputs import Inputs
from ozonelab.models.deep.training import WARM_UP_EPOCHS, Batch, predict, seeded, train
from ozonelab.models.deep.window import OwnNetwork, WindowNetwork, hold_out
from ozonelab.samples.clock import Clock
from ozonelab.samples.columns import Columns
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.preparation import Preparation
from ozonelab.samples.splits import Splits
from ozonelab.spec.task import FeatureSet, Preprocessing, Split, Task

QUICK = {"epochs": 4, "batch_size": 64, "learning_rate": 0.01, "one_cycle": True}
SMALL = {"kernel": 6, "filters": 8, "units": 8, **QUICK}


def prepare(days=80, per_day=24, horizon=6, **features):
    """Training samples, test samples and what was observed. Temperature explains a part of ozone that no lag does."""
    temperature = np.random.default_rng(1).normal(20, 3, (1, days * per_day))
    o3 = ozone(days, per_day).reshape(1, -1) + temperature
    o3[:, 7::31] = np.nan
    values = {"o3": o3, "temperature": temperature, "rain": np.zeros_like(o3)}
    clock = Clock(np.datetime64("2020-01-01T00:00"), np.timedelta64(1440 // per_day, "m"))
    panel, task = Panel(("site",), clock, values, o3, ~np.isnan(o3)), Task(horizon=horizon)
    features, splits = FeatureSet(**features), Splits(panel, task, Split(test=0.2), 1)
    preparation = Preparation(task, features, Columns.of(features, panel, splits.training_rows), Preprocessing())
    fold = splits.test_fold(0)
    training = preparation.fit(panel, fold)
    return training, preparation.samples(panel, fold.test), take(o3, fold.test[:, None] + training.leads)


def error(model, training, test, observed):
    return np.nanmean(np.abs(model.fit(training).predict(test) - observed))


@pytest.fixture(scope="module")
def hourly():
    return prepare(ozone_lags=24, inputs=["temperature", "rain"])


@pytest.mark.parametrize(("steps", "kernel", "stride"), [(24, 4, 4), (25, 4, 4), (24, 4, 1), (23, 2, 5), (3, 8, 8)])
def test_convolution_and_its_gradient_match_torch(steps, kernel, stride):
    with seeded(0):
        ours, sequence = Convolution(steps, 3, 5, kernel, stride), torch.randn(7, steps, 3, requires_grad=True)
    weight = ours.filters.weight.view(5, -1, 3).transpose(1, 2)
    # Run backwards in time, torch's convolution starts at the newest step too.
    expected = nn.functional.conv1d(sequence.mT.flip(2), weight.flip(2), ours.filters.bias, stride).flip(2).mT
    torch.testing.assert_close(ours(sequence), expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(one.square().sum(), sequence) for one in (ours(sequence), expected))
    )


def test_pooling_pairs_steps_from_the_newest():
    sequence = torch.tensor([-9.0, 1, 5, 4, 2]).view(1, 5, 1)
    assert PairMaximum()(sequence).flatten().tolist() == [-9, 5, 4]
    assert PairMaximum()(sequence[:, 1:]).flatten().tolist() == [5, 4]


@pytest.mark.parametrize("rate", [0, 0.2, 0.9])
def test_dropout_drops_its_share_of_each_column_and_keeps_the_mean(rate):
    values = torch.ones(20_001, 9)
    with seeded(0):
        dropped = Dropout(rate)(values)
    np.testing.assert_allclose((dropped == 0).float().mean(dim=0), rate, atol=0.015)
    assert dropped.mean().item() == pytest.approx(1, abs=0.03)
    assert torch.equal(Dropout(rate).eval()(values), values)


def line():
    with seeded(0):
        inputs, module = torch.randn(200, 3), nn.Linear(3, 2)
        return module, inputs, inputs[:, :2] + torch.randn(200, 2)


def test_training_matches_a_plain_loop_on_weighted_measured_targets():
    module, inputs, targets = line()
    targets[::3, 0] = torch.nan
    weights, measured, plain = torch.linspace(1, 3, 200)[:, None], ~targets.isnan(), copy.deepcopy(module)
    optimiser = torch.optim.AdamW(plain.parameters(), lr=0.05, weight_decay=0.1)
    for _ in range(9):
        optimiser.zero_grad()
        counted = weights.expand(200, 2)[measured]
        loss = (plain(inputs)[measured] - targets[measured]).abs() @ counted / counted.sum()
        loss.backward()
        optimiser.step()
    settings = {"epochs": 9, "batch_size": 200, "learning_rate": 0.05, "weight_decay": 0.1, "seed": 0}
    fit = train(module, lambda rows: Batch([inputs[rows]], targets[rows], weights[rows]), np.arange(200), **settings)
    np.testing.assert_allclose(fit.weights["weight"], plain.weight.detach(), atol=1e-5)
    assert fit.train_loss[-1] == pytest.approx(loss.item(), rel=1e-5)


def test_patience_stops_training_and_the_best_epoch_comes_back():
    module, inputs, targets = line()
    targets[150:] *= -1  # so learning does harm
    held, settings = np.arange(150, 200), {"epochs": 50, "batch_size": 32, "learning_rate": 0.05, "seed": 0}
    fit = train(
        module,
        lambda rows: Batch([inputs[rows]], targets[rows]),
        np.arange(150),
        validation=held,
        patience=3,
        **settings,
    )
    assert len(fit.validation_loss) == np.argmin(fit.validation_loss) + 4 < 50
    restored = np.abs(predict(module, lambda rows: [inputs[rows]], held) - targets[held].numpy()).mean()
    assert restored == pytest.approx(min(fit.validation_loss), rel=1e-5)


def test_pruning_only_cuts_a_fit_short(hourly):
    free, kept, pruned = (
        WindowNetwork(**SMALL, prune_above=bars).fit(hourly[0]).describe() for bars in (None, [9.0], [0.0] * 4)
    )
    assert kept == free and not free["pruned"] and pruned["pruned"]
    assert pruned["loss_curve"]["validation"] == free["loss_curve"]["validation"][:WARM_UP_EPOCHS]


@pytest.mark.parametrize("seed", range(10))
def test_held_out_origins_share_no_target_with_training(seed):
    random = np.random.default_rng(seed)
    origins, leads = np.sort(random.choice(6000, random.integers(1000, 5000), replace=False)), random.integers(1, 49)
    training, held = (
        {origin + lead for origin in origins[part] for lead in range(leads)} for part in hold_out(origins, leads)
    )
    assert held and not training & held and len(training) > 4 * len(held)


def test_windows_hold_the_rows_up_to_the_origin(hourly):
    training = hourly[0]
    series = training.known[0, :2].T
    seen = series[training.origins]
    (windows,) = Inputs().fit(training).reader(training)(np.array([0, 5, 300]))
    for window, origin in zip(windows, training.origins[[0, 5, 300]], strict=True):
        rows = [max(row, 0) for row in range(origin - 23, origin + 1)]
        np.testing.assert_allclose(window[:, :2], (series[rows] - seen.mean(0)) / np.ptp(seen, axis=0), atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_family_learns_and_is_saved_as_data(family, hourly):
    _, test, observed = hourly
    model = clone(WindowNetwork(family=family, **SMALL))
    assert error(model, *hourly) < 0.7 * np.nanmean(np.abs(observed - np.nanmean(observed)))
    saved = skops.io.dumps(model)
    types = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("ozonelab.") for name in types)
    np.testing.assert_array_equal(skops.io.loads(saved, trusted=types).predict(test), model.predict(test))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "task",
    [
        {"days": 10, "horizon": 0, "inputs": ["temperature"]},
        {"days": 60, "per_day": 1, "horizon": 1, "ozone_lags": 3},
        {"days": 16, "horizon": 48, "ozone_lags": 301, "same_hour": 2},
        {"days": 10, "calendar": True},
    ],
)
def test_family_serves_any_task(family, task):
    training, test, observed = prepare(**task)
    forecast = WindowNetwork(family=family, filters=4, units=4, epochs=1).fit(training).predict(test)
    assert forecast.shape == observed.shape and np.isfinite(forecast).all()


def test_forecast_ignores_other_origins_later_rows_and_inputs_that_never_varied(hourly):
    training, test, _ = hourly
    model, known = WindowNetwork(**SMALL).fit(training), test.known.copy()
    known[:, :, test.origins[40] + 1 :] = known[:, test.variables.index("rain")] = 1e4
    alone = model.predict(replace(test, origins=test.origins[[40]], known_by_station=known))
    np.testing.assert_allclose(alone[0, 0], model.predict(test)[0, 40], rtol=1e-5)


def test_ozone_is_read_only_when_the_feature_set_says_so():
    training, test, _ = prepare(days=20, horizon=0, inputs=["temperature"], input_lags=6)
    model, known = WindowNetwork(**SMALL).fit(training), test.known.copy()
    known[:, 0] = 0
    np.testing.assert_array_equal(model.predict(replace(test, known_by_station=known)), model.predict(test))


def test_inputs_known_ahead_help():
    model = WindowNetwork(**SMALL | {"epochs": 10})
    told, untold = (error(model, *prepare(ozone_lags=24, known_ahead=names)) for names in (["temperature"], []))
    assert told < 0.9 * untold


class Mine(nn.Module):
    def __init__(self, inputs, leads, hidden=4):
        super().__init__()
        self.gru, self.dropout, self.output = (
            nn.GRU(inputs, hidden, batch_first=True),
            nn.Dropout(),
            nn.Linear(hidden, leads),
        )

    def forward(self, window):
        return self.output(self.dropout(self.gru(window[:, -4:])[1][0]))


@pytest.mark.parametrize(
    "model", [WindowNetwork(**SMALL, max_rows=200), OwnNetwork(module=Mine, **QUICK, max_rows=200)]
)
def test_only_the_seed_decides_the_fit(model, hourly):
    forecasts = []
    for seed in (0, 0, 1):
        torch.rand(1)
        state = torch.get_rng_state()
        forecasts.append(clone(model).set_params(seed=seed).fit(hourly[0]).predict(hourly[1]))
        assert torch.equal(state, torch.get_rng_state())
    assert np.array_equal(*forecasts[:2]) and not np.array_equal(*forecasts[1:])


def test_own_module_gets_its_arguments_and_the_sizes_that_it_names(hourly):
    model = OwnNetwork(module=Mine, arguments={"hidden": 5}, epochs=1).fit(hourly[0])
    assert model.fit_.weights["gru.weight_ih_l0"].shape == (15, 3)
    assert model.fit_.weights["output.weight"].shape == (6, 5)


@pytest.mark.parametrize(
    ("model", "kind", "message"),
    [
        (WindowNetwork(family="cnn_lsmt"), SpecError, "nearest is 'cnn_lstm'"),
        (WindowNetwork(stride=0), SpecError, "stride must be"),
        (WindowNetwork(dropout=1), SpecError, "dropout must be"),
        (OwnNetwork(module=Mine, arguments={"hiden": 5}), SpecError, "hiden"),
        (OwnNetwork(module=nn.Linear, arguments={"in_features": 3, "out_features": 1}), OzonelabError, "return shape"),
    ],
)
def test_mistakes_are_named(model, kind, message, hourly):
    with pytest.raises(kind, match=message):
        model.fit(hourly[0])


def test_feature_set_without_inputs_is_skipped():
    with pytest.raises(NotApplicable, match="no input"):
        WindowNetwork().fit(prepare(days=10)[0])
