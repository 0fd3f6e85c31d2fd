"""Time Bambi on nutpie, with its defaults: fit and LOO only, no plots and no tracking.

python peer.py TABLE.parquet JOBS [loo|fit|predict]

JOBS is a JSON list of `jobs.Job`. One JSON line is printed after each stage of each job.
"""

import json
import sys
import time
from collections.abc import Iterator

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
from jobs import LIKELIHOODS, Job


def build(job: Job, table: pd.DataFrame) -> bmb.Model:
    if job.likelihood == "ordinal":
        table = table.assign(**{job.response: pd.Categorical(table[job.response], ordered=True)})
    spread = [f"sigma ~ {job.terms}"] if "heteroscedastic" in job.model else []
    formula = bmb.Formula(f"{job.left_side} ~ {job.right_side}{job.offset}", *spread)
    return bmb.Model(
        formula,
        table,
        family=LIKELIHOODS[job.likelihood][1],
        link="log" if job.likelihood in ("gamma", "weibull", "gamma+hurdle") else None,
    )


def measure(job: Job, table: pd.DataFrame, stage: str) -> Iterator[dict[str, float]]:
    start = time.perf_counter()
    model = build(job, table)
    idata = model.fit(
        draws=1000, tune=400, chains=4, inference_method="nutpie", progressbar=False, random_seed=1
    )
    figures = {"fit_seconds": time.perf_counter() - start}
    posterior = idata.posterior.to_dataset()
    posterior = posterior[[name for name in posterior.data_vars if "__obs__" not in posterior[name].dims]]
    sizes = [az.ess(posterior, method="bulk"), az.ess(posterior, method="tail", prob=(0.05, 0.95))]
    figures["ess_min"] = min(float(each[name].min()) for each in sizes for name in posterior.data_vars)
    yield figures
    start = time.perf_counter()
    if stage == "loo":
        model.compute_log_likelihood(idata)
        figures["elpd_loo"] = float(az.loo(idata).elpd)
        yield figures | {"loo_seconds": time.perf_counter() - start}
    if stage == "predict":
        drawn = model.predict(idata, kind="response", data=table, inplace=False)
        groups = [drawn[name] for name in drawn.children]
        for name in ("mu", job.response):
            draws = next(group[name] for group in groups if name in group and "draw" in group[name].dims)
            np.quantile(draws.to_numpy(), [0.03, 0.5, 0.97], axis=(0, 1))
        yield figures | {"predict_seconds": time.perf_counter() - start}


if __name__ == "__main__":
    data = pd.read_parquet(sys.argv[1])
    print("loaded", flush=True)
    for fields in json.loads(sys.argv[2]):
        for found in measure(Job(**fields), data, sys.argv[3]):
            print(json.dumps({"model": fields["model"], **found}), flush=True)
