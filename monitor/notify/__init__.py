"""Tells people of incidents and of a blind monitor, doing the work of Prometheus's rules and of Alertmanager."""
