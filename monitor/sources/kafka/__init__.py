"""A Kafka consumer whose state belongs to partitions. Only this package needs the `kafka` extra."""
