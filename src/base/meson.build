core_sources += files(
  'arena.c',
  'buffer.c',
  'error.c',
  'map.c',
  'notices.c',
  'now.c',
  'pool.c',
  'text_freelist.c',
  'cache/folder.c',
)

library_sources += files('library.c', 'protobuf.c')

subdir('io')
subdir('text')
