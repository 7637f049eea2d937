library_sources += files(
  'chrome.c',
  'kernel_events.c',
  'labels.c',
  'perfetto.c',
  'protobuf.c',
  'timeline.c',
  'viewer_file.c',
)
