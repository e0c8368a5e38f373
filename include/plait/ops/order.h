// Kept for programs that include it. Its ops are declared in these two.
#pragma once

#include "plait/ops/sorting.h"
#include "plait/ops/statistics.h"
