sources += files(
  'destination.c',
  'record.c',
  'shards.c',
  'text.c',
  'values.c',
  'writer.c',
)
