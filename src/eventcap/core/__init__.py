"""Settings, records, errors and the feature cache."""
