"""Files through the train and predict commands."""

import json

import numpy as np
import pandas as pd
import pytest

from hoggfit.cli import main

random = np.random.default_rng(0)
CLEAN = pd.DataFrame({"x": random.integers(500, 9000, 60), "g": random.choice(["NA", "Zürich", "007"], 60)})
CLEAN["y"] = (CLEAN.x / 2 + random.normal(0, 300, 60)).round(2)


def train(data, *options):
    return main(["train", "--data", data, "--formula", "y ~ x + g", "--no-plots", "--json", *options])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"x,g,y\n", "no rows"),
        (b"x,g,y\n1,a,2\n", "1 usable row"),
        (b"x,g,y\n1,a,2\n2,b,4\n3,c,5\n", "more rows than coefficients"),
        (CLEAN.assign(y=5).to_csv().encode(), '"y"'),
        (CLEAN.to_parquet()[:-100], "cut short"),
    ],
    ids=["empty", "header alone", "one row", "too few rows", "constant response", "truncated Parquet"],
)
def test_a_hopeless_file_gets_one_message_and_no_run(scratch, capsys, content, message):
    (scratch / "data").write_bytes(content)
    assert train("data") == 2
    errors = [line for line in capsys.readouterr().err.splitlines() if line.startswith("error:")]
    assert len(errors) == 1 and message in errors[0]
    assert [path.name for path in scratch.iterdir()] == ["data"]


def test_a_european_export_and_a_workbook_give_the_clean_files_numbers(scratch, capsys):
    CLEAN.to_csv("clean.csv", index=False)
    CLEAN.to_excel("book.xlsx", startrow=2, startcol=1)
    dressed = CLEAN.assign(x=[f"{x:,} €".replace(",", ".") for x in CLEAN.x]).rename(columns=str.upper)
    export = "Claims\r\n\r\n" + dressed.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    (scratch / "export.csv").write_bytes(export.encode("cp1252"))
    results = []
    for data in ("clean.csv", "book.xlsx", "export.csv"):
        assert train(data, "--models", "normal") == 0
        parameters = json.loads(capsys.readouterr().out)["models"]["normal"]["parameters"]
        assert main(["predict", "--model", "latest", "--data", data, "--output", "out.parquet"]) == 0
        capsys.readouterr()
        results.append((parameters, pd.read_parquet("out.parquet").filter(like="pred_").to_dict()))
    assert results[0] == results[1] == results[2]
    assert set(results[0][1]["pred_status"].values()) == {"ok"}
