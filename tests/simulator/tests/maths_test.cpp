// libdevice's functions, interpreted, against the C++ library in long double.

#include <cmath>
#include <limits>
#include <random>

#include "tests/harness.h"

namespace simulator::testing {
namespace {

using Maths = DeviceTest;

// Newton's method, on erfc where erf has lost its digits.
long double inverse_erf(long double y) {
  if (!(std::abs(y) < 1)) return std::abs(y) == 1 ? y * INFINITY : NAN;
  if (y == 0) return y;
  long double x = 0;
  for (int i = 0; i < 100; ++i) {
    const long double error =
        std::abs(y) < 0.5 ? erfl(x) - std::abs(y) : 1 - std::abs(y) - erfcl(x);
    x -= error * sqrtl(acosl(-1)) / 2 * expl(x * x);
  }
  return std::copysign(x, y);
}

struct Function {
  const char* name;
  int arity;
  long double (*exact)(long double, long double);
  // What libdevice may be off by, in units in the last place of the correctly rounded result.
  int float_ulps;
  int double_ulps;
};

#define UNARY(name) #name, 1, [](long double a, long double) { return name##l(a); }
#define BINARY(name) #name, 2, [](long double a, long double b) { return name##l(a, b); }

const Function kFunctions[] = {
    {UNARY(exp), 2, 1},
    {UNARY(exp2), 2, 1},
    {UNARY(expm1), 1, 1},
    {UNARY(log), 1, 1},
    {UNARY(log2), 1, 1},
    {UNARY(log10), 2, 1},
    {UNARY(log1p), 1, 1},
    {UNARY(sin), 2, 2},
    {UNARY(cos), 2, 2},
    {UNARY(tan), 4, 2},
    {UNARY(asin), 2, 2},
    {UNARY(acos), 2, 2},
    {UNARY(atan), 2, 2},
    {UNARY(sinh), 3, 2},
    {UNARY(cosh), 2, 1},
    {UNARY(tanh), 2, 1},
    {UNARY(asinh), 3, 3},
    {UNARY(acosh), 4, 3},
    {UNARY(atanh), 3, 2},
    {UNARY(erf), 2, 2},
    {UNARY(erfc), 4, 5},
    {UNARY(lgamma), 6, 4},
    {UNARY(tgamma), 5, 10},
    {UNARY(cbrt), 1, 1},
    {UNARY(rint), 0, 0},
    {UNARY(round), 0, 0},
    {UNARY(floor), 0, 0},
    {UNARY(ceil), 0, 0},
    {UNARY(trunc), 0, 0},
    {BINARY(pow), 4, 2},
    {BINARY(fmod), 0, 0},
    {BINARY(remainder), 0, 0},
    {BINARY(atan2), 3, 2},
    {BINARY(hypot), 3, 2},
    {BINARY(copysign), 0, 0},
    {"rsqrt", 1, [](long double a, long double) { return 1 / sqrtl(a); }, 2, 1},
    {"erfinv", 1, [](long double a, long double) { return inverse_erf(a); }, 2, 5},
    // These are exact in the type itself, where long double would round twice or step too little.
    {"sqrt", 1, nullptr, 0, 0},
    {"nextafter", 2, nullptr, 0, 0},
};

template <class T>
std::vector<T> arguments(unsigned seed) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> special = {
      0, 1, 0.5, 2, 3, Limits::infinity(), Limits::max(), Limits::min(), Limits::denorm_min()};
  for (size_t i = 0, count = special.size(); i < count; ++i) special.push_back(-special[i]);
  special.push_back(Limits::quiet_NaN());
  // The arguments of seeds 0 and 1 hold every pair of these.
  std::vector<T> values;
  for (const T a : special) {
    for (const T b : special) values.push_back(seed == 0 ? a : b);
  }
  std::mt19937_64 random(seed);
  while (values.size() < 1024) {
    const T unit = static_cast<T>(static_cast<int64_t>(random()) * 0x1p-63);
    const int exponents[] = {0, 4, static_cast<int>(random() % 200) - 100};
    values.push_back(std::ldexp(unit, exponents[values.size() % 3]));
  }
  return values;
}

template <class T>
bool is_within(T actual, T expected, int ulps) {
  if (std::isnan(expected) || std::isnan(actual)) return std::isnan(expected) == std::isnan(actual);
  if (std::signbit(actual) != std::signbit(expected)) return false;
  for (int i = 0; i < ulps; ++i) actual = std::nextafter(actual, expected);
  return actual == expected;
}

template <class T>
void check_functions(const std::string& type, const std::string& suffix) {
  std::string source = "using T = " + type + ";";
  for (const Function& function : kFunctions) {
    source += std::string("KERNEL k_") + function.name +
              "(T* a, T* b, T* out) { int i = threadIdx.x; out[i] = ";
    source += function.name + suffix + (function.arity == 1 ? "(a[i]); }" : "(a[i], b[i]); }");
  }
  CUmodule module = load(compile(source));
  const std::vector<T> a = arguments<T>(0);
  const std::vector<T> b = arguments<T>(1);
  for (const Function& function : kFunctions) {
    const std::string name = function.name;
    const CUdeviceptr out = allocate(a.size() * sizeof(T));
    launch(kernel_in(module, "k_" + name), {1, 1024}, upload(a), upload(b), out);
    const std::vector<T> results = download<T>(out, a.size());
    for (size_t i = 0; i < a.size(); ++i) {
      // CUDA gives no bound among the zeros of lgamma.
      if (name == "lgamma" && a[i] > -24 && a[i] < -2) continue;
      const T expected = function.exact   ? function.exact(a[i], b[i])
                         : name == "sqrt" ? std::sqrt(a[i])
                                          : std::nextafter(a[i], b[i]);
      const int ulps = sizeof(T) == 4 ? function.float_ulps : function.double_ulps;
      EXPECT_TRUE(is_within(results[i], expected, ulps))
          << std::setprecision(17) << name << "(" << a[i] << ", " << b[i] << ") gives "
          << results[i] << " for " << expected;
    }
  }
}

TEST_F(Maths, InFloatIsWithinAFewUlps) { check_functions<float>("float", "f"); }

TEST_F(Maths, InDoubleIsWithinAFewUlps) { check_functions<double>("double", ""); }

}  // namespace
}  // namespace simulator::testing
