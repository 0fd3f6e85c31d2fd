"""A specification, a design and priors become a model."""
