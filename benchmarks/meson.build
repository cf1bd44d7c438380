executable(
  'decode_benchmark',
  'decode.c',
  include_directories: all_headers,
  link_with: core,
  dependencies: libraries,
  build_by_default: false,
)
