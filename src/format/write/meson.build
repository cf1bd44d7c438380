sources += files(
  'destination.c',
  'names.c',
  'record.c',
  'values.c',
  'writer.c',
)
