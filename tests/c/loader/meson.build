c_tests += files('test_metrics.c', 'test_order.c', 'test_pass.c')
