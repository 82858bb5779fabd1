"""Which rows violate each constraint, found without repairing anything."""
