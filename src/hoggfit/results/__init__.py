"""What a fit found, as plain typed values. Their fields are the summary's keys."""
