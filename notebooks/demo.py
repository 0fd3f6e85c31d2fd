# /// script
# requires-python = ">=3.12"
# dependencies = ["hoggfit", "marimo"]
#
# [tool.uv.sources]
# hoggfit = { path = "..", editable = true }
# ///

import marimo

app = marimo.App(width="medium")


@app.cell(hide_code=True)
def _(mo):
    mo.md("""
    # The ladder, one rung at a time

    Fit the simplest model, see where it fails, and repair that. The table holds 850 generated insurance
    claims, so the truth is known: each line of business has its own slope, the noise grows with the insured
    value, and 3% of the claims are outliers.
    """)
    return


@app.cell
def _():
    import marimo as mo
    import pandas as pd

    import hoggfit

    claims = pd.read_csv(mo.notebook_dir().parent / "data" / "claims.csv")
    claims.groupby("line")[["value", "amount"]].agg(["count", "median"])
    return claims, hoggfit, mo, pd


@app.cell
def _(claims, hoggfit):
    result = hoggfit.train(claims, "log(amount) ~ log(value) + (1 + log(value) | line)", experiment="demo")
    models = result.summary["models"]
    return models, result


@app.cell(hide_code=True)
def _(mo, models, pd):
    from mlflow.artifacts import download_artifacts

    def plot(run_id, name):
        return mo.image(download_artifacts(run_id=run_id, artifact_path=f"plots/{name}.png"))

    def rung(name, text, picture):
        model = models[name]
        estimates = pd.DataFrame(model["parameters"]).T.round(3)
        return mo.vstack(
            [mo.md(text), mo.plain(estimates), plot(model["run_id"], picture), mo.callout(model["finding"])]
        )

    return plot, rung


@app.cell(hide_code=True)
def _(rung):
    rung(
        "ols",
        "## 1. Least squares\nOne line, and noise of one size. The residuals show whether that is enough.",
        "residuals",
    )
    return


@app.cell(hide_code=True)
def _(rung):
    rung(
        "normal",
        "## 2. The same model, with a posterior\nWeak priors give the same line. But now the model can "
        "simulate claims, and those can be held against the real ones.",
        "ppc",
    )
    return


@app.cell(hide_code=True)
def _(rung):
    rung(
        "heteroscedastic",
        "## 3. Noise that changes\nLog sigma gets a line of its own, so that noisy claims count for less.",
        "sigma_x",
    )
    return


@app.cell(hide_code=True)
def _(rung):
    rung(
        "student_t",
        "## 4. Outliers\nHeavy tails keep a wild claim from dragging the line, and no row is deleted. "
        "A `nu` under 5 is heavy contamination; over 30, the noise is as good as Normal.",
        "coefficients",
    )
    return


@app.cell(hide_code=True)
def _(rung):
    rung(
        "hierarchical",
        "## 5. Groups\nEach line of business gets an intercept and a slope, drawn toward the others the "
        "more, the fewer claims it has.",
        "shrinkage",
    )
    return


@app.cell(hide_code=True)
def _(result, rung):
    rung(
        result.best,
        "## 6. All that the evidence calls for\nDifferences between groups hide both the fan and the tails, "
        f"so those are judged again with the groups in. The best model is `{result.best}`.",
        "fit",
    )
    return


@app.cell(hide_code=True)
def _(mo, plot, result):
    mo.vstack(
        [
            mo.md("## Which model, and why\nEach claim is scored by a fit that has not seen it."),
            plot(result.run_id, "loo_comparison"),
            *map(mo.plain_text, result.summary["verdict"]),
        ]
    )
    return


@app.cell(hide_code=True)
def _(mo):
    value = mo.ui.slider(50_000, 1_000_000, 10_000, value=200_000, label="Insured value", show_value=True)
    mo.vstack([mo.md("## New claims\nMarine is a line that the model has never seen."), value])
    return (value,)


@app.cell
def _(pd, result, value):
    new = pd.DataFrame({"line": ["Auto", "Home", "Commercial", "Marine"], "value": value.value})
    result.predict(new)[["line", "pred_median", "pred_low", "pred_high", "pred_status"]].round()
    return


if __name__ == "__main__":
    app.run()
