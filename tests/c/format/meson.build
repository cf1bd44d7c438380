c_tests += files(
  'test_archive_damage.c',
  'test_archive_reads.c',
  'test_folder_reads.c',
  'test_index_cache.c',
  'test_publishing.c',
  'test_store.c',
  'test_parquet_damage.c',
  'test_parquet_writer.c',
  'test_json.c',
  'test_npy.c',
  'test_record_files.c',
  'test_record_parsers.c',
)
