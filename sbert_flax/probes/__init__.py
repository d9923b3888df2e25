"""Looking inside trained models: where they attend, and what their answers depend on."""
