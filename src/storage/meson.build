sources += files(
  'descriptors.c',
  'file.c',
  'file_sink.c',
  'storage.c',
)
