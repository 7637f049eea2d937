library_sources += files(
  'calls.c',
  'data_lines.c',
  'printer.c',
  'text_lines.c',
)
