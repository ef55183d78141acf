"""The ways in that fetch events themselves: Kafka and log files. Each runs in a thread of its own."""
