library_sources += files(
  'capture.c',
  'frames.c',
  'framing.c',
  'locate.c',
  'messages.c',
  'others.c',
  'packets.c',
  'records.c',
  'stm.c',
)
