"""Why a value changed between two periods, two groups or two snapshots."""
