"""The fixed names of variables, and what agencies call them."""

import re
import unicodedata
from functools import lru_cache

from ozonelab.data.conversions import find_unit

# Spellings are given as `key` writes them. Where a file has two for one variable, the earlier wins.
_WEATHER = {
    "temperature": "airtemperature ambienttemperature outdoortemperature at airtemp temp tmp t2m temperature2m "
    "tair temperatur lufttemperatur temperatura havasicakligi sicaklik ambtemp temperaturedelair temperaturaambiente "
    "temperaturadoar temperaturaaria 温度 溫度 气温 氣溫",
    "humidity": "relativehumidity rh rhum relhum relativehumidity2m hum luftfeuchte bagilnem relativeluftfeuchte "
    "relativefeuchte luftfeuchtigkeit feuchte humedad humedadrelativa humidite humiditerelative umidita "
    "umiditarelativa umidade umidaderelativa humidade 湿度 相对湿度 相對濕度",
    "dew_point": "dewp dewpoint2m dewpointtemperature taupunkt puntoderocio pointderosee 露点",
    "pressure": "barometricpressure airpressure atmosphericpressure surfacepressure bp pres press barpr luftdruck "
    "havabasinci presion presionatmosferica presionbarometrica pression pressionatmospherique pressione pressao "
    "pressaoatmosferica 气压 氣壓",
    "rain": "rainfall precipitation precip prcp rf rnf niederschlag yagmur regen precipitacion lluvia pluie "
    "precipitations pioggia precipitazione precipitacao chuva 降水量 降水 雨量 降雨量",
    "wind_speed": "ws wspm wsp wspd sws rws windspeed10m windgeschwindigkeit ruzgarhizi "
    "velocidaddelviento velocidadviento vitesseduvent vitessevent velocitadelvento velocitavento velocidadedovento "
    "风速 風速",
    "wind_direction": "wd winddir wdir wdr swd vwd rwd winddirection10m windrichtung ruzgaryonu "
    "direcciondelviento direccionviento directionduvent directionvent direzionedelvento direzionevento "
    "direcaodovento 风向 風向",
    "solar_radiation": "globalradiation shortwaveradiation radiation sr srad solar sol ghi gunesradyasyonu "
    "globalstrahlung radiacionsolar rayonnementglobal rayonnementsolaire radiazionesolare radiazioneglobale "
    "radiacaosolar 太阳辐射",
    "cloud_cover": "totalcloudcover",
    "boundary_layer_height": "blh pblh mixingheight",
}
_POLLUTANTS = {
    "no": "nitricoxide nitrogenmonoxide stickstoffmonoxid monoxidodenitrogeno oxidonitrico monoxydedazote "
    "monossidodiazoto monoxidodenitrogenio 一氧化氮",
    "no2": "nitrogendioxide stickstoffdioxid dioxidodenitrogeno dioxydedazote biossidodiazoto dioxidodeazoto "
    "dioxidodenitrogenio 二氧化氮",
    "nox": "nitrogenoxides nitrogenoxidesasnitrogendioxide oxidesofnitrogen noxasno2 stickoxide "
    "oxidosdenitrogeno oxydesdazote ossididiazoto oxidosdenitrogenio 氮氧化物",
    "co": "carbonmonoxide kohlenmonoxid monoxidodecarbono monoxydedecarbone monossidodicarbonio 一氧化碳",
    "so2": "sulphurdioxide sulfurdioxide schwefeldioxid dioxidodeazufre dioxydedesoufre biossidodizolfo "
    "dioxidodeenxofre 二氧化硫",
    "pm25": "pm25particulatematter pm2p5 pm2588101 mp25 细颗粒物",
    "pm10": "pm10particulatematter pm10total010umstp pm1081102 mp10 可吸入颗粒物",
    "nh3": "ammonia",
    "benzene": "c6h6 benzol benceno benzeno",
    "toluene": "toluol tolueno",
}
GROUPS = {"weather": tuple(_WEATHER), "pollutants": tuple(_POLLUTANTS)}
VARIABLES = ("o3", *_WEATHER, *_POLLUTANTS)
SPELLINGS = {
    spelling: name
    for name, others in {"o3": "ozone ozon ozono ozonio 臭氧", **_WEATHER, **_POLLUTANTS}.items()
    for spelling in (name.replace("_", ""), *others.split())
}
_BRACKETS = r"[(\[]([^)\]]*)[)\]]"
_DERIVED = r"aqi|index|max|(\b|_)(8|24).?h|(8|24)小|eight|forecast"
# What follows a variable's name without changing its meaning.
_SUFFIX = (
    r"(conc(entration|entracion)?|hourly|1hr?|1hour|avg|average|mean|medi[ao]|promedio|horari[ao]|orari[ao]|moyenne"
    r"|horaire|(stunden)?mittel(wert)?|浓度|濃度|监测|小时|平均|均值){1,4}$"
)
_MONTHS = (
    "january enero janvier januar janner gennaio janeiro",
    "february febrero fevrier februar febbraio fevereiro",
    "march marzo mars marz maerz mrz marco",
    "april abril avril aprile",
    "may mayo mai maggio maio",
    "june junio juin juni giugno junho",
    "july julio juillet juli luglio julho",
    "august agosto aout",
    "september septiembre septembre settembre setembro",
    "october octubre octobre oktober ottobre outubro",
    "november noviembre novembre novembro",
    "december diciembre decembre dezember dicembre dezembro",
)


@lru_cache(maxsize=4096)
def _plain(header: str) -> str:
    text = unicodedata.normalize("NFKD", re.sub(r"</?su[bp]>", "", header.lower())).replace("ı", "i")
    return "".join(letter for letter in text if not unicodedata.combining(letter)).strip()


@lru_cache(maxsize=4096)
def key(header: str) -> str:
    """A header without its case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", _plain(header))


@lru_cache(maxsize=4096)
def bare_key(header: str) -> str:
    return key(re.sub(_BRACKETS, "", _plain(header)))


def snake(header: str) -> str:
    return re.sub(r"[\W_]+", "_", _plain(header).replace("μ", "u")).strip("_")


def understand(header: str) -> tuple[str, str | None]:
    """The spelling of the variable in a header, or else the header in snake case, and the unit that it states."""
    text = _plain(header)
    asides = re.findall(_BRACKETS, text)
    unit = next(filter(None, map(find_unit, [*asides, *text.split(" in ")[1:]])), None)
    bare = re.sub(_BRACKETS, " ", text)
    if not re.search(_DERIVED, text):
        for stem in (bare, bare.split(" - ")[0], *asides[:1]):
            if spelling := _spelling(stem):
                return spelling, unit
        for cut in re.finditer(r"[\W_]+(in )?", bare):
            if (spelling := _spelling(bare[: cut.start()])) and (suffix := find_unit(bare[cut.end() :])):
                return spelling, suffix
    return snake(re.sub(_BRACKETS, lambda aside: " " if find_unit(aside[1]) else aside[0], text)), unit


def _spelling(text: str) -> str | None:
    stem = key(text) if key(text) in SPELLINGS else re.sub(f"^modelled|{_SUFFIX}", "", key(text))
    return stem if stem in SPELLINGS else None


def month_number(name: str) -> int | None:
    """The month that a name or its first letters stand for, in the languages of the headers above."""
    start = key(name)
    found = [n for n, names in enumerate(_MONTHS, 1) if any(each.startswith(start) for each in names.split())]
    return found[0] if len(found) == 1 and len(start) >= 3 else None


def is_chemistry_forecast(name: str) -> bool:
    """Whether a column of a forecast archive is a chemistry model's ozone."""
    return name == "o3" or name.endswith("_o3")


def variable_name(name: str) -> str:
    """Our name for a variable as a setting spells it."""
    return SPELLINGS.get(key(name), snake(name))
