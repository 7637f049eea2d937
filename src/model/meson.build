core_sources += files(
  'batch.c',
  'clock.c',
  'event.c',
  'fact_values.c',
  'facts.c',
  'marker.c',
  'scratch.c',
  'source.c',
  'spool.c',
  'tally.c',
  'tasks.c',
  'type.c',
)
