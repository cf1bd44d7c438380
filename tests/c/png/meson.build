c_tests += files('test_png_pixels.c')
