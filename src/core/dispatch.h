// From a run-time dtype to the C++ type of its elements.
#pragma once

#include <type_traits>

#include "core/fail.h"
#include "core/half.h"
#include "core/opcode_list.h"

namespace plait {

/// Calls `visit.operator()<T>()`, for the dtypes that kernels do arithmetic in.
template <class Visit>
auto dispatch_arithmetic(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::Bool: return visit.template operator()<bool>();
    case DType::Int8: return visit.template operator()<int8_t>();
    case DType::Int16: return visit.template operator()<int16_t>();
    case DType::Int32: return visit.template operator()<int32_t>();
    case DType::Int64: return visit.template operator()<int64_t>();
    case DType::UInt8: return visit.template operator()<uint8_t>();
    case DType::UInt16: return visit.template operator()<uint16_t>();
    case DType::UInt32: return visit.template operator()<uint32_t>();
    case DType::UInt64: return visit.template operator()<uint64_t>();
    case DType::Float32: return visit.template operator()<float>();
    case DType::Float64: return visit.template operator()<double>();
    default: fail<TypeError>("there is no arithmetic on {}.", dtype);
  }
}

/// As `dispatch_arithmetic`, with the 16-bit floats too.
template <class Visit>
auto dispatch_numeric(DType dtype, Visit&& visit) {
  if (dtype == DType::Float16) return visit.template operator()<Float16>();
  if (dtype == DType::BFloat16) return visit.template operator()<BFloat16>();
  return dispatch_arithmetic(dtype, visit);
}

/// Calls `visit` with the unsigned integer as wide as `dtype`, for kernels that only move data.
template <class Visit>
auto dispatch_width(DType dtype, Visit&& visit) {
  switch (size_of(dtype)) {
    case 1: return visit.template operator()<uint8_t>();
    case 2: return visit.template operator()<uint16_t>();
    case 4: return visit.template operator()<uint32_t>();
    default: return visit.template operator()<uint64_t>();
  }
}

/// Calls `visit.operator()<combiner, T>()`.
template <class Visit>
auto dispatch_combiner(Combiner combiner, DType dtype, Visit&& visit) {
  return dispatch_arithmetic(dtype, [&]<class T>() {
    switch (combiner) {
      case Combiner::Sum: return visit.template operator()<Combiner::Sum, T>();
      case Combiner::Product: return visit.template operator()<Combiner::Product, T>();
      case Combiner::Min: return visit.template operator()<Combiner::Min, T>();
      default: return visit.template operator()<Combiner::Max, T>();
    }
  });
}

}  // namespace plait
