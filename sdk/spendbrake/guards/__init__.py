"""One-line guards for agent frameworks. Each module needs its own extra."""
