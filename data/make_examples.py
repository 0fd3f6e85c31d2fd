"""Generate the tables that the manual's examples use: python data/make_examples.py."""

from pathlib import Path

import numpy as np
import pandas as pd

SEED = 2010


def motor(rng: np.random.Generator, rows: int = 4000) -> pd.DataFrame:
    """Policies in 60 postcodes of 4 regions, with overdispersed claim counts and a chance of lapsing."""
    share = rng.gamma(0.8, size=60)
    postcode = rng.choice(60, rows, p=share / share.sum())
    age, diesel, years = (
        rng.integers(18, 80, rows),
        rng.random(rows) < 0.4,
        rng.uniform(0.2, 5, rows).round(2),
    )
    place = (rng.normal(0, 0.2, 4).repeat(15) + rng.normal(0, 0.35, 60))[postcode]
    rate = 0.15 * np.exp(-0.015 * (age - 45) + 0.25 * diesel + place)
    return pd.DataFrame(
        {
            "region": np.array(["East", "North", "South", "West"])[postcode // 15],
            "postcode": [f"P{code:02d}" for code in postcode],
            "age": age,
            "fuel": np.where(diesel, "diesel", "petrol"),
            "years": years,
            "claims": rng.poisson(years * rate * rng.gamma(2, 0.5, rows)),
            "lapsed": np.where(rng.logistic(size=rows) < -1 - 0.03 * (age - 45), "Yes", "No"),
        }
    )


def line(rng: np.random.Generator, rows: int = 40) -> pd.DataFrame:
    """y = 30 + 2.2 x with known errors, except in the first four rows, which come from elsewhere."""
    x, error = rng.uniform(50, 300, rows), rng.uniform(15, 45, rows)
    x[:4] = 60, 75, 270, 290
    y = 30 + 2.2 * x + error * rng.normal(size=rows)
    y[:4] = 520, 430, 210, 330
    return pd.DataFrame({"x": x, "y": y, "y_error": error}).round(1)


def prices(rng: np.random.Generator, rows: int = 240) -> pd.DataFrame:
    """price = 500 + 3000 exp(-z t), with each country's z from Normal(0.0026, 0.0007)."""
    country, t = np.arange(rows) % 8, rng.integers(0, 1000, rows)
    price = 500 + 3000 * np.exp(-rng.normal(0.0026, 0.0007, 8)[country] * t) + rng.normal(0, 60, rows)
    return pd.DataFrame({"country": np.array(list("ABCDEFGH"))[country], "t": t, "price": price.round()})


def batches(rng: np.random.Generator, rows: int = 90) -> pd.DataFrame:
    """Production batches: failures among those tested, and a purity between 0 and 1."""
    heat, tested = rng.uniform(150, 250, rows).round(), rng.integers(20, 200, rows)
    purity = 1 / (1 + np.exp(-1.5 - 0.01 * (heat - 200)))
    failed = rng.binomial(tested, 1 / (1 + np.exp(3 - 0.02 * (heat - 200))))
    measured = rng.beta(80 * purity, 80 * (1 - purity)).round(4)
    return pd.DataFrame({"heat": heat, "tested": tested, "failed": failed, "purity": measured})


def losses(rng: np.random.Generator, rows: int = 900) -> pd.DataFrame:
    """Log-Normal losses with a sigma of 1.1. A deductible hides the small ones, and a limit caps them."""
    value = np.exp(rng.normal(12, 0.6, rows)).round(-3)
    loss = np.exp(7.5 + 0.6 * (np.log(value) - 12) + 1.1 * rng.normal(size=rows)).round(2)
    deductible, limit = rng.choice([250, 500, 1000], rows), rng.choice([5000, 10_000, 25_000], rows)
    table = {
        "value": value.astype(int),
        "deductible": deductible,
        "limit": limit,
        "loss": np.fmin(loss, limit),
    }
    return pd.DataFrame(table)[loss >= deductible]


def patients(rng: np.random.Generator, rows: int = 600) -> pd.DataFrame:
    """A third never see a doctor. The others' visits are Poisson, with a Gamma cost each."""
    age, smoker = rng.integers(20, 85, rows), rng.random(rows) < 0.25
    frailty = 0.02 * (age - 50) + 0.4 * smoker
    visits = (rng.random(rows) > 1 / 3) * rng.poisson(4 * np.exp(frailty))
    health = np.searchsorted([-1.5, 0.5, 2], -2 * frailty + rng.logistic(size=rows))
    return pd.DataFrame(
        {
            "age": age,
            "smoker": np.where(smoker, "yes", "no"),
            "visits": visits,
            "cost": rng.gamma(2 * visits, 45).round(2),
            "health": np.array(["poor", "fair", "good", "excellent"])[health],
        }
    )


if __name__ == "__main__":
    for make in (motor, line, prices, batches, losses, patients):
        make(np.random.default_rng(SEED)).to_csv(
            Path(__file__).with_name(f"{make.__name__}.csv"), index=False
        )
