"""The ladder and its verdict."""
