"""Generate claims.csv: python data/make_claims.py [OUTPUT [SEED]].

Three unequal lines of business, each with its own line of log(amount) on log(value) - 12.
The noise grows with the insured value, and 3% of the claims are outliers.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

# line: (rows, intercept, slope)
LINES = {"Auto": (500, 7.5, 0.3), "Home": (300, 8.2, 0.5), "Commercial": (50, 9.0, 0.7)}
LOG_SIGMA_INTERCEPT = np.log(0.4)
LOG_SIGMA_SLOPE = 0.3
OUTLIER_SHARE = 0.03
OUTLIER_SCALE = 5.0


def make_claims(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    line = rng.permutation(np.repeat(list(LINES), [rows for rows, _, _ in LINES.values()]))
    _, intercept, slope = np.transpose([LINES[name] for name in line])
    x = rng.normal(size=line.size)
    sigma = np.exp(LOG_SIGMA_INTERCEPT + LOG_SIGMA_SLOPE * x)
    sigma[rng.choice(line.size, round(OUTLIER_SHARE * line.size), replace=False)] *= OUTLIER_SCALE
    amount = np.exp(rng.normal(intercept + slope * x, sigma))
    return pd.DataFrame(
        {
            "claim": [f"C{number:04}" for number in range(1, line.size + 1)],
            "line": line,
            "value": np.exp(12 + x).round().astype(int),
            "amount": amount.round(2),
        }
    )


if __name__ == "__main__":
    output = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("claims.csv")
    make_claims(int(sys.argv[2]) if len(sys.argv) > 2 else 0).to_csv(output, index=False)
