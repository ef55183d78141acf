"""What Prometheus sees: the series, and the rules that turn them into alerts."""
