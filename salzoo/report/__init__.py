"""The static site that shows stored results: tables, figures, timelines and clips."""
