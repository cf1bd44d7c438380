#include "base/snappy.h"
