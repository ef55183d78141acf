"""Decides, once and in the daemon, whether each alert is breached."""
