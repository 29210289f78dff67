"""Ozone's two units."""

# Micrograms per cubic metre in one ppb, by MDA8 rule: the EU refers to 20 °C, the US and China to 25 °C.
UG_PER_PPB = {"eu": 1.996, "us": 1.962, "china": 1.962}


def ozone_factor(source: str, target: str, rule: str = "eu") -> float:
    """What to multiply ozone by to take it from one of `ppb` and `ug/m3` to the other.

    Values that are compared with a standard's limits must be converted by that standard's `rule`.
    """
    in_ug = {"ug/m3": 1.0, "ppb": UG_PER_PPB[rule]}
    return in_ug[source] / in_ug[target]
