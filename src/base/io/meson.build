core_sources += files(
  'draft.c',
  'file.c',
  'file_set.c',
  'folder.c',
  'hex_dump.c',
  'input.c',
  'spill.c',
  'tar.c',
  'unpack.c',
)
