c_tests += files('test_decoders.c')
