// Element types and how two of them combine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace plait {

enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  /// Variable-length bytes on the host. An element is a `const std::string*`.
  String,
};
inline constexpr int kDTypeCount = static_cast<int>(DType::String) + 1;

constexpr bool is_signed_integer(DType t) { return t >= DType::Int8 && t <= DType::Int64; }
constexpr bool is_unsigned_integer(DType t) { return t >= DType::UInt8 && t <= DType::UInt64; }
constexpr bool is_integer(DType t) { return is_signed_integer(t) || is_unsigned_integer(t); }
constexpr bool is_float(DType t) { return t >= DType::Float16 && t <= DType::Float64; }
constexpr bool is_half(DType t) { return t == DType::Float16 || t == DType::BFloat16; }

/// Bytes per element.
constexpr int64_t size_of(DType t) {
  constexpr int8_t kSizes[kDTypeCount] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, sizeof(void*)};
  return kSizes[static_cast<int>(t)];
}

/// NumPy's name for the type, such as "float32".
std::string_view name_of(DType t);
DType dtype_from_name(std::string_view name);

/// The result type of arithmetic on `a` and `b`, by JAX's lattice: a float beats any integer.
DType promote_types(DType a, DType b);

/// The dtype that stores the C++ arithmetic type `T`.
template <class T>
requires std::is_arithmetic_v<T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_floating_point_v<T>) {
    static_assert(sizeof(T) <= sizeof(double));
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else {
    constexpr int kWidth = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
    constexpr DType kFirst = std::is_signed_v<T> ? DType::Int8 : DType::UInt8;
    return static_cast<DType>(static_cast<int>(kFirst) + kWidth);
  }
}

}  // namespace plait
