sources += files(
  'array.c',
  'bytes.c',
  'class.c',
  'column.c',
  'image.c',
  'number.c',
  'pool.c',
  'registry.c',
)
