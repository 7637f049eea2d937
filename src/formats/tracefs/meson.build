library_sources += files(
  'bare_pages.c',
  'copy.c',
  'lone_format.c',
  'members.c',
  'raw_lanes.c',
)
