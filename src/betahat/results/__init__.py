"""What a fit shows: its tables, checks, plots, predictions and reports."""
