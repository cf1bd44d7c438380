sources += files(
  'descriptors.c',
  'file.c',
  'storage.c',
)
