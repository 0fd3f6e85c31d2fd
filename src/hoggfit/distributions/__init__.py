"""Links, supports, priors and families: all that is known of a distribution by its name."""
