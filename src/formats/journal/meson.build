core_sources += files(
  'catalogue.c',
  'chunks.c',
  'contents.c',
  'frame.c',
  'journal.c',
  'log_folder.c',
  'seal.c',
  'segments.c',
  'writer.c',
)
