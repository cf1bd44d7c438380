sources += files(
  '../../storage/ranges.c',
  '../../storage/readahead.c',
  'destination.c',
  'names.c',
  'record.c',
  'values.c',
  'writer.c',
)
