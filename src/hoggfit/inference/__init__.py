"""A model goes in and draws come out."""
