"""What a metric is, and how it is configured and measured. The metrics themselves live with their tasks."""
