#include "plait/dtype.h"

#include <algorithm>
#include <array>

#include "core/fail.h"

namespace plait {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {
    "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",   "uint16",
    "uint32", "uint64", "float16", "bfloat16", "float32", "float64", "string"};

DType promote_mixed_signs(DType with_sign, DType without) {
  if (size_of(with_sign) > size_of(without)) return with_sign;
  switch (without) {
    case DType::UInt8: return DType::Int16;
    case DType::UInt16: return DType::Int32;
    case DType::UInt32: return DType::Int64;
    default: return DType::Float64;
  }
}

}  // namespace

std::string_view name_of(DType t) { return kNames[static_cast<int>(t)]; }

DType dtype_from_name(std::string_view name) {
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) fail<TypeError>("plait has no dtype '{}'.", name);
  return static_cast<DType>(found - kNames.begin());
}

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (a > b) std::swap(a, b);
  if (b == DType::String) fail<TypeError>("cannot combine {} with string.", a);
  if (is_half(a) && is_half(b)) return DType::Float32;
  if (is_signed_integer(a) && is_unsigned_integer(b)) return promote_mixed_signs(a, b);
  return b;
}

}  // namespace plait
