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
}


@dataclass(frozen=True)
class Job:
    table: str
    model: str
    terms: str
    response: str
    groups: str = "(1 + x0 | g)"
    exposure: str = "exposure"

    @classmethod
    def of(cls, table: str, model: str, **changes: str) -> "Job":
        terms = " + ".join(f"x{i}" for i in range(SIZES[table][1])) if table in SIZES else ""
        job = cls(table, model, terms, "")
        return replace(job, **{"response": LIKELIHOODS[job.likelihood][0], **changes})

    @property
    def likelihood(self) -> str:
        return first if (first := self.model.partition("+")[0]) in LIKELIHOODS else "normal"

    @property
    def is_count(self) -> bool:
        return self.likelihood in ("poisson", "negative_binomial")

    @property
    def right_side(self) -> str:
        return f"{self.terms} + {self.groups}" if "hierarchical" in self.model else self.terms

    @property
    def offset(self) -> str:
        return f" + offset(log({self.exposure}))" if self.is_count else ""

    @property
    def options(self) -> list[str]:
        """For `hoggfit train`."""
        roles = ["--exposure", self.exposure] * self.is_count + ["--trials", "trials"] * (
            self.likelihood == "binomial"
        )
        return ["--formula", f"{self.response} ~ {self.right_side}", *roles]
