library_sources += files(
  'batch.c',
  'clock.c',
  'event.c',
  'facts.c',
  'scratch.c',
  'source.c',
  'tasks.c',
  'type.c',
)
