library_sources += files(
  'chunks.c',
  'extent.c',
  'metadata.c',
  'options.c',
  'recover.c',
  'report_text.c',
  'time_correction.c',
  'tracedat.c',
  'version6.c',
  'version7.c',
)
