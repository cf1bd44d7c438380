sources += files(
  '../../storage/ranges.c',
  '../../storage/readahead.c',
  'destination.c',
  'record.c',
  'shards.c',
  'text.c',
  'values.c',
  'writer.c',
)
