"""Fill the report's template."""

from functools import cache
from pathlib import Path

import jinja2

from hoggfit.plots import wording


@cache
def template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": wording.base64_text, "breakable": wording.breakable}
    return environment.get_template("report.html.jinja")
