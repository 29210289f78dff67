"""Which rows a column of flags marks as invalid."""

import re

import numpy as np
import pandas as pd

from ozonelab.data.reading.columns import is_unit_header
from ozonelab.data.reading.parsed import ParsedSheet
from ozonelab.data.reading.series import NeedsSettings
from ozonelab.data.reading.values import whole_number
from ozonelab.data.variables import key

_INVALID = r"(inv[aá]lid[eoa]?|ung[uü]ltig|suspect|missing|false|error|fault|rejected|calibration|maintenance|无效)\b.*"
_VALID = r"v|ok|good|true|v[aá]lid[eoa]?|"
_RATINGS = r"moderate|fair|poor|satisfactory|medium|unhealthy.*|very .*|excellent|hazardous|severe"


def invalid_rows(parsed: ParsedSheet, at: int, follows_value: bool = False) -> np.ndarray:
    """A flag that `follows_value` is known to judge it, so its codes must be known too."""
    header, layout, flags = parsed.sheet.header[at], parsed.layout, parsed.labels(at)
    words = pd.Series([whole_number(flag).lower() for flag in flags.categories], dtype=object)
    if is_unit_header(header):
        return np.zeros(len(flags), dtype=bool)
    patterns = [_INVALID, parsed.form.invalid, *(re.escape(flag.lower()) for flag in layout.invalid_flags)]
    if "valid" in key(header):
        patterns.append(r"0|[-−(]\d+\)?|\d+-|n|no")
    # "Bad" under `quality`, or beside "moderate", rates the air and not the reading.
    if layout.flag_column or not ("quality" in key(header) or words.str.fullmatch(_RATINGS).any()):
        patterns.append(r"bad\b.*")
    if follows_value:
        patterns.append("n")
    invalid = words.str.fullmatch("|".join(patterns)).to_numpy(dtype=bool)
    if layout.valid_flags:
        invalid = ~words.isin([flag.lower() for flag in layout.valid_flags]).to_numpy()
    elif follows_value and not layout.invalid_flags and not (invalid | words.str.fullmatch(_VALID)).all():
        counts = pd.Series(flags).value_counts().drop("", errors="ignore")
        raise NeedsSettings(
            f"has the flags {', '.join(counts.index[:10])} in '{header}'. Name the valid ones with data.valid_flags.",
            {"valid_flags": [counts.index[0]]}
            if counts.iloc[0] > len(flags) / 2
            else {"invalid_flags": [*counts.index]},
        )
    invalid = invalid & (words != "").to_numpy()
    listed = ", ".join(flags.categories[invalid][:10])
    if invalid.any() or not follows_value:
        read_as = f"flags; invalid: {listed}" if invalid.any() else "flags; none invalid (data.invalid_flags)"
        parsed.log.explain("flags after the hours" if follows_value else header, read_as)
    return invalid[flags.codes]
