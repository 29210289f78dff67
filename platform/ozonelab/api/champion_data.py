"""Reading new data as a champion's own was read."""

from ozonelab.api.observations import Data, Settings, sources
from ozonelab.data.keeping.load_store import load_store
from ozonelab.data.load import OtherFormat
from ozonelab.data.store import StationStore
from ozonelab.data.variables import variable_name
from ozonelab.errors import DataError
from ozonelab.operations.champion import Champion
from ozonelab.operations.panels import Feed
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.loading import override
from ozonelab.spec.quality import Quality
from ozonelab.spread import Spread
from ozonelab.standards.limits import rule_of


def read_for(
    champion: Champion,
    data: Data,
    unit: str | None,
    settings: Settings,
    spread: Spread,
    standard: str | float | None = None,
) -> Feed:
    """On the champion's clock and with its mapping, unless the files are in another format than that describes."""

    def read(reading: Experiment) -> Feed:
        def checked(quality: Quality, no_is_late: bool) -> StationStore:
            return load_store(
                sources(data),
                reading.data,
                quality,
                no_is_late,
                partial=True,
                rule=rule_of(standard or champion.standard),
                utc_offset=champion.utc_offset,
                end_stamped=champion.end_stamped,
                stations=champion.stations,
                spread=spread,
            )

        return Feed(checked, champion.any_model)

    given = {**(settings or {}), **({"data.unit": unit} if unit else {})}
    own = override(Experiment(), given)
    restated = {*map(variable_name, own.data.units), *(["o3"] if own.data.unit else [])}
    units = {name: text for name, text in champion.reading.units.items() if variable_name(name) not in restated}
    mapped = override(Experiment(data=champion.reading.model_copy(update={"units": units})), given)
    try:
        feed = read(mapped)
    except OtherFormat:
        kept = {"station_name": mapped.data.station_name, "timezone": mapped.data.timezone}
        feed = read(Experiment(data=own.data.model_copy(update=kept)))
    if overruled := sorted(feed.store.overruled.keys() - restated):
        variable = overruled[0]
        raise DataError(f"{feed.store.overruled[variable]} Say which is right with --set data.units.{variable}=UNIT.")
    if champion.unit and not feed.store.unit and any(entry.ozone_span for entry in feed.store.index.values()):
        raise DataError(
            f"the model was trained on ozone in {champion.unit}, and the data states no unit. Give it with --unit."
        )
    for fitted in champion.models.values():  # now, while `spread` has its workers
        feed.checked_for(fitted)
    return feed
