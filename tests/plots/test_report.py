import html
import re
import shutil

import pytest

from hoggfit.jobs.painter import draw_ladder
from hoggfit.plots import diagnostics
from hoggfit.plots.chart import RED

HOSTILE = "`größe <i>$` ~ x + (1 | `<b>区`)"
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"


@pytest.fixture
def report_of(ladder_of, tmp_path):
    def report(formula, **options):
        ladder = ladder_of(formula, **options)
        summary = ladder.summary | {"command": "hoggfit train --data '<u>.csv'", "versions": {"numpy": "2.9"}}
        draw_ladder(summary, ladder.fits, ladder.problem.design, tmp_path)
        return ladder, (tmp_path / "report.html").read_text(encoding="utf-8")

    return report


def words(page):
    page = re.sub(r"<wbr>|<style>.*?</style>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def test_the_report_tells_the_whole_ladder(report_of):
    ladder, page = report_of(HOSTILE, models="ols,hierarchical")
    text, summary = words(page), ladder.summary
    sections = ["verdict", "data", "ladder", "model", "groups", "checks", "reproduce"]
    assert re.findall(r'<section id="(\w+)"', page) == sections
    said = [*summary["verdict"], summary["rule"], summary["data"]["hash"], "--data '<u>.csv'", "numpy 2.9"]
    said += [model[key] for model in summary["models"].values() for key in ("why", "finding")]
    said += [*ladder.fits[ladder.best].priors.values(), "1 was dropped", "row 5."]
    assert [each for each in said if each not in text] == []
    slope = ladder.fits[ladder.best].summary()["parameters"]["x"]["mean"]
    assert f"+ {slope:.3f} · x + u[1|" in text


def test_a_count_model_has_its_offset_relativities_and_credibility(report_of):
    ladder, page = report_of("claims ~ 1 + (1 | g)", models="poisson+hierarchical", exposure="exposure")
    text = words(page)
    assert "log(mu) = log(exposure) +" in text and "Relativity" in text
    assert all(f"{z:.3f}" in text for z in ladder.fits[ladder.best].groups[["Z", "bs_Z"]].to_numpy().ravel())


def test_a_binary_model_has_odds_ratios_and_its_other_scores(report_of):
    ladder, page = report_of("lapsed ~ x", holdout="z>1", loo_group="g")
    text, record = words(page).replace("−", "-"), ladder.fits["bernoulli"].summary()
    assert '"Yes" counts as 1' in text and "Odds ratio" in text
    assert f"{record['holdout']['log_score']:.3f}" in text
    assert f"{record['group_cv']['elpd']:.1f} ± {record['group_cv']['elpd_se']:.1f}" in text


def test_unused_group_terms_are_pointed_out(report_of):
    assert "normal does not use them" in words(report_of("y ~ x + (1 | g)", models="normal")[1])


@pytest.mark.parametrize(
    ("formula", "passes"), [("y ~ x + g", True), ("stray ~ x", False), ("y ~ I(x^5)", False)]
)
def test_verdict_plot_and_report_agree_on_what_failed(report_of, formula, passes):
    ladder, page = report_of(formula, models="normal")
    chart = diagnostics.checks(ladder.fits["normal"], ladder.problem.design)
    is_red = any(mark.colour == RED and len(mark.x) for panel in chart.panels for mark in panel.marks)
    assert ladder.summary["checks_pass"] == passes == ("Its checks pass" in page)
    assert passes == ('id="verdict" class="good"' in page) == (not is_red and "Failed" not in chart.subtitle)


def test_loo_repairs_are_told(report_of):
    assert "LOO: 1 row had a high Pareto k. Repaired: 1 by refit" in words(
        report_of("stray ~ x", models="normal")[1]
    )


def test_a_failed_ladder_has_no_best_model_and_lists_every_try(report_of):
    ladder, page = report_of("y ~ x", models="normal", draws=20, chains=1)
    text = words(page)
    assert ladder.best is None
    assert "The best model:" not in text and "do not use its numbers" in text
    assert all(attempt["reason"] in text for attempt in ladder.fits["normal"].summary()["tries"])


def test_the_report_reads_in_a_browser_offline_sandboxed_and_printed(report_of, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    ladder, source = report_of(HOSTILE, models="ols,hierarchical")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET.split())
        page, events = browser.new_page(offline=True, viewport={"width": 720, "height": 600}), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        address = (tmp_path / "report.html").as_uri()
        page.goto(address)
        assert page.locator("#verdict strong").bounding_box()["y"] < 300
        assert page.locator("script, i, b, u").count() == 0
        assert page.locator("h1").inner_text() == "Regression of größe <i>$"
        for label in ("<script>alert(1)</script>", "{{ 7 * 7 }}", "東京"):
            assert page.locator("#groups").get_by_role("cell", name=label, exact=True).is_visible()
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 10 and all(widths)
        assert page.evaluate("document.documentElement.scrollWidth") <= 720
        assert 4 < len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) < 16

        # As the MLflow UI shows it.
        page.set_content(f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(source)}"></iframe>')
        assert (
            page.frame_locator("iframe").locator("#verdict strong").inner_text()
            == ladder.summary["verdict"][0]
        )
        assert events == [address]
        browser.close()
