c_tests += files(
  'test_jpeg_colours.c',
  'test_jpeg_damage.c',
  'test_jpeg_photos.c',
  'test_jpeg_pixels.c',
  'test_jpeg_resized.c',
  'test_jpeg_setting.c',
)
