from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def all(self, name, **labels):
        return [one for one in self.samples if one.name == name and labels.items() <= one.labels.items()]

    def get(self, name, **labels):
        """The one matching value, or None where the series is absent."""
        found = self.all(name, **labels)
        assert len(found) <= 1, f"{name}{labels} matches {len(found)} series"
        return found[0].value if found else None

    def values(self):
        """By the name and the labels of each series."""
        return {(one.name, *sorted(one.labels.items())): one.value for one in self.samples}

    def by(self, label, name, **labels):
        return {one.labels[label]: one.value for one in self.all(name, **labels)}
