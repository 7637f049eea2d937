library_sources += files(
  'capture.c',
  opencsd.found() ? 'frames.c' : 'no_frames.c',
  'framing.c',
  'locate.c',
  'messages.c',
  'others.c',
  'packets.c',
  'records.c',
  'stm.c',
)
