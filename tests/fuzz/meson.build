executable(
  'fuzz_jpeg',
  'fuzz_jpeg.c',
  include_directories: all_headers,
  link_with: core,
  link_args: '-fsanitize=fuzzer',
  dependencies: libraries,
  build_by_default: false,
)
