sources += files('blocks.c', 'exact.c', 'list.c', 'order.c', 'shares.c', 'window.c')
