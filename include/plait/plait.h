// All of plait's public C++ interface.
#pragma once

#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/errors.h"
#include "plait/function.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/linalg.h"
#include "plait/ops/nn.h"
#include "plait/ops/random.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "plait/system.h"
#include "plait/tensor.h"
#include "plait/variable.h"
