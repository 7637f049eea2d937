cli_sources = files(
  'arguments.c',
  'formats.c',
  'index.c',
  'info.c',
  'main.c',
  'output.c',
  'overview_json.c',
  'overview_text.c',
  'report.c',
)
