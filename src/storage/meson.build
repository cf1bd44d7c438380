sources += files(
  'descriptors.c',
  'file.c',
  'file_publish.c',
  'file_sink.c',
  'storage.c',
  'workroom.c',
)
