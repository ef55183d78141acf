"""The ways in that fetch events themselves: Kafka, files and databases. Each runs in a thread of its own."""
