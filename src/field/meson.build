sources += files(
  'array.c',
  'bytes.c',
  'class.c',
  'column.c',
  'files.c',
  'image.c',
  'nested.c',
  'number.c',
  'pool.c',
  'registry.c',
)
