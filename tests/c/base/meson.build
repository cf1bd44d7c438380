c_tests += files(
  'test_byte_writer.c',
  'test_half.c',
  'test_magic.c',
  'test_random.c',
  'test_reads.c',
  'test_scoped.c',
  'test_utf8.c',
)
