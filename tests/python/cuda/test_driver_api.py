"""plait declares the driver's functions itself. They must be those of NVIDIA's cuda.h."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[3] / "src"
HEADERS = Path(sysconfig.get_path("purelib")) / "nvidia" / "cuda_runtime" / "include"

CHECK = """
#include <cuda.h>

#include <string_view>
#include <type_traits>

#include "backends/cuda/driver/api.h"
using namespace plait::cuda::api;

template <class T>
using Target = std::conditional_t<std::is_scalar_v<std::remove_pointer_t<T>>,
                                  std::remove_pointer_t<T>, char>;
template <class A, class B>
constexpr bool kPassedAlike = sizeof(A) == sizeof(B) && sizeof(Target<A>) == sizeof(Target<B>) &&
    std::is_pointer_v<A> == std::is_pointer_v<B> &&
    std::is_floating_point_v<Target<A>> == std::is_floating_point_v<Target<B>>;
template <class... A, class... B>
constexpr bool alike(Result (*)(A...), CUresult (*)(B...)) { return (kPassedAlike<A, B> && ...); }

// cuda.h's macros give a plain name its version, so one that they change is an old one. The newer
// cuEventElapsedTime is not in the oldest driver.
#undef cuEventElapsedTime
#define SPELL(name) #name
#define FUNCTION(ours, symbol, ...) \\
  static_assert(alike(decltype(Driver::ours){}, decltype(&symbol){})); \\
  static_assert(std::string_view(#symbol) == SPELL(symbol));
PLAIT_CUDA_FUNCTIONS(FUNCTION)

#define CONSTANT(ours, theirs, value) static_assert(ours == theirs);
PLAIT_CUDA_CONSTANTS(CONSTANT)

static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps));
static_assert(offsetof(PoolProperties, location_type) == offsetof(CUmemPoolProps, location.type));
static_assert(offsetof(PoolProperties, device) == offsetof(CUmemPoolProps, location.id));
static_assert(sizeof(KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS));
static_assert(offsetof(KernelNode, block) == offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
static_assert(offsetof(KernelNode, parameters) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
"""


@pytest.mark.skipif(not SOURCE.exists(), reason="needs plait's source")
def test_the_declarations_match_cuda_h():
    command = [shutil.which("c++"), "-std=c++20", "-fsyntax-only", f"-I{SOURCE}", f"-I{HEADERS}"]
    result = subprocess.run([*command, "-xc++", "-"], input=CHECK, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
