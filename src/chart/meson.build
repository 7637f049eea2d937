viewer_sources = files(
  'build.c',
  'captions.c',
  'density.c',
  'nesting.c',
  'query.c',
  'sheet.c',
  'spans.c',
  'tile_file.c',
)
