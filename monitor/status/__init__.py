"""The status page and its JSON: what a report looks like to a person."""
