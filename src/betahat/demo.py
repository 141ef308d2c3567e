"""Simulated hourly bike rentals, with something in them for every check and search to find."""

from datetime import date, timedelta
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

FORMULA = "count ~ C(hour) + temperature + humidity + wind + rain + holiday + district"

ROWS = 1500
FIRST_DAY = date(2025, 3, 1)
DAYS = 250
DISTRICTS = {"central": 55.0, "east": 0.0, "north": -20.0, "riverside": 30.0}
CALIBRATION_HOUR = 1
"""The ozone meter is off at this hour of every day."""

Vector = NDArray[np.float64]


def demo_data() -> "pl.DataFrame":
    """1,500 simulated hours of bike rentals with their weather, the same on every machine.

    Rentals peak twice a day, rise with the temperature up to about 23 °C and fall beyond it, and
    vary more where they are high. The riverside is busier on holidays. Ozone has no effect, and
    its gaps cost many rows.
    """
    import polars as pl

    # NumPy keeps the stream of RandomState fixed across releases, but not that of Generator.
    random = np.random.RandomState(2025)
    day, hour = np.divmod(np.sort(random.permutation(DAYS * 24)[:ROWS]), 24)
    dates = [FIRST_DAY + timedelta(days=int(offset)) for offset in day]
    holiday = np.array([when.weekday() >= 5 for when in dates])
    district = np.array([*DISTRICTS])[(random.random_sample(ROWS) * len(DISTRICTS)).astype(int)]

    afternoon = np.cos((hour - 15) * np.pi / 12)
    season = np.sin(day * np.pi / 290)
    temperature = np.round(3 + 23 * season + 4.5 * afternoon + random.normal(0, 3, ROWS), 1)
    rain = (random.random_sample(ROWS) < 0.09).astype(np.int64)
    moisture = 48 + 12 * season - 11 * afternoon + 22 * rain + random.normal(0, 10, ROWS)
    humidity = np.clip(np.round(moisture), 12, 100).astype(np.int64)
    wind = np.round(random.gamma(4, 0.55, ROWS), 1)
    ozone = np.round(random.gamma(6, 0.006, ROWS), 3)
    ozone[(hour == CALIBRATION_HOUR) | (random.random_sample(ROWS) < 0.08)] = np.nan

    expected = (
        275
        + _peak(hour, at=8, width=1.3, height=170)
        + _peak(hour, at=18, width=2.0, height=240)
        + _peak(hour, at=13, width=3.0, height=70)
        - 0.36 * (temperature - 23) ** 2
        - 0.5 * (humidity - 55)
        - 6 * wind
        - 65 * rain
        + np.array([DISTRICTS[name] for name in district])
        + holiday * np.where(district == "riverside", 75, -15)
    )
    count = np.maximum(expected, 20) * random.gamma(70, 1 / 70, ROWS)
    columns = {
        "date": dates,
        "hour": hour.astype(np.int64),
        "temperature": temperature,
        "humidity": humidity,
        "wind": wind,
        "rain": rain,
        "ozone": ozone,
        "holiday": holiday,
        "district": district,
        "count": np.ceil(count).astype(np.int64),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _peak(hour: NDArray[np.int64], *, at: int, width: float, height: float) -> Vector:
    return height * np.exp(-0.5 * ((hour - at) / width) ** 2)
