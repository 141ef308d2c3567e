"""Simulated data, with something in it for every analysis to find: bike rentals and a survey."""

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

RESPONDENTS = 320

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


def demo_survey() -> "pl.DataFrame":
    """320 simulated employees' answers from 1 to 5, a few skipped, the same on every machine.

    Stress raises the wish to quit, partly by way of burnout. Support weakens its effect on
    burnout. Each has its own items, of which `stress3` is worded the other way round.
    """
    import polars as pl

    random = np.random.RandomState(16)

    def noise(std: float) -> Vector:
        return random.normal(0, std, RESPONDENTS)

    age = np.clip(np.round(38 + noise(9)), 22, 60)
    sex = np.where(random.random_sample(RESPONDENTS) < 0.54, "female", "male")
    team = np.array(["office", "sales", "service"])[random.randint(0, 3, RESPONDENTS)]
    stress = 0.4 * (team == "service") + noise(1)
    support = -0.2 * stress + noise(1)
    burnout = 0.5 * stress - 0.2 * support - 0.3 * stress * support + noise(0.7)
    quitting = 0.25 * stress + 0.5 * burnout - 0.02 * (age - 38) + noise(0.7)
    columns = {"sex": pl.Series(sex), "age": pl.Series(age).cast(int), "team": pl.Series(team)}
    traits = {"stress": stress, "burnout": burnout, "support": support, "quit": quitting}
    for name, trait in traits.items():
        for item in [f"{name}{number}" for number in range(1, 4 if name == "quit" else 5)]:
            answers = np.clip(np.round(3 + 0.85 * trait + noise(0.62)), 1, 5)
            answers = 6 - answers if item == "stress3" else answers
            answers[random.random_sample(RESPONDENTS) < 0.012] = np.nan
            columns[item] = pl.Series(answers, nan_to_null=True).cast(int)
    return pl.DataFrame(columns)
