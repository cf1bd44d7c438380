sources += files(
  'arena.c',
  'buffer.c',
  'crc.c',
  'error.c',
  'names.c',
  'parallel.c',
  'random.c',
  'settings.c',
  'thread.c',
  'type.c',
  'vector.c',
)
