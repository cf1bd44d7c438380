c_tests += files('test_order.c', 'test_pass.c')
