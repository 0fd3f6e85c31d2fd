"""One piece of work, as each tool is asked for it."""

from dataclasses import dataclass, replace

from workloads import SIZES

# likelihood: (its response, Bambi's family, rstanarm's family)
LIKELIHOODS = {
    "normal": ("y", "gaussian", "gaussian()"),
    "student_t": ("y", "t", None),
    "laplace": ("y", "laplace", None),
    "mixture": ("y", None, None),
    "poisson": ("claims", "poisson", "poisson()"),
    "negative_binomial": ("claims", "negativebinomial", "neg_binomial_2()"),
    "bernoulli": ("event", "bernoulli", "binomial()"),
    "binomial": ("successes", "binomial", "binomial()"),
    "gamma": ("amount", "gamma", "Gamma(link = 'log')"),
    "beta": ("share", "beta", None),
    "weibull": ("time", "weibull", None),
    "beta_binomial": ("litter", "beta_binomial", None),
    "ordinal": ("rank", "cumulative", None),
    "poisson+zero_inflated": ("visits", "zero_inflated_poisson", None),
    "negative_binomial+zero_inflated": ("calls", "zero_inflated_negativebinomial", None),
    "poisson+hurdle": ("visits", "hurdle_poisson", None),
    "gamma+hurdle": ("cost", "hurdle_gamma", None),
    "log_y+hurdle": ("cost", "hurdle_lognormal", None),
    "beta+hurdle": ("part", None, None),
    "pareto": ("large_loss", None, None),
    "tweedie": ("loss", None, None),
}
NEAREST = {"beta+hurdle": "beta", "pareto": "gamma", "tweedie": "gamma"}  # for what Bambi lacks


@dataclass(frozen=True)
class Job:
    table: str
    model: str
    terms: str
    response: str
    groups: str = "(1 + x0 | g)"
    exposure: str = "exposure"
    is_censored: bool = False  # on the right, where the response's "_end" column says so
    floor: float | None = None  # that it is truncated below

    @classmethod
    def of(cls, table: str, model: str, **changes: str) -> "Job":
        terms = " + ".join(f"x{i}" for i in range(SIZES[table][1])) if table in SIZES else ""
        job = cls(table, model, terms, "")
        return replace(job, **{"response": LIKELIHOODS[job.likelihood][0], **changes})

    @property
    def likelihood(self) -> str:
        if self.model in LIKELIHOODS:
            return self.model
        return first if (first := self.model.partition("+")[0]) in LIKELIHOODS else "normal"

    @property
    def is_count(self) -> bool:
        return self.likelihood in ("poisson", "negative_binomial")

    @property
    def has_trials(self) -> bool:
        return self.likelihood in ("binomial", "beta_binomial")

    @property
    def left_side(self) -> str:
        """As Bambi writes it."""
        if self.is_censored:
            return f"censored({self.response}, {self.response}_end)"
        if self.floor is not None:
            return f"truncated({self.response}, lb={self.floor})"
        return f"p({self.response}, trials)" if self.has_trials else self.response

    @property
    def right_side(self) -> str:
        return f"{self.terms} + {self.groups}" if "hierarchical" in self.model else self.terms

    @property
    def offset(self) -> str:
        return f" + offset(log({self.exposure}))" if self.is_count else ""

    @property
    def options(self) -> list[str]:
        """For `hoggfit train`."""
        roles = ["--exposure", self.exposure] * self.is_count + ["--trials", "trials"] * self.has_trials
        roles += ["--right-censored", f"{self.response}_end=right"] * self.is_censored
        roles += [f"--truncated-below={self.floor}"] * (self.floor is not None)
        return ["--formula", f"{self.response} ~ {self.right_side}", *roles]
