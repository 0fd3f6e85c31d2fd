"""The only package that imports MLflow.

That import takes over a second, so it happens inside functions: a job can name them, and hand
them to a `Tracker`, without paying for it.
"""

import os

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
