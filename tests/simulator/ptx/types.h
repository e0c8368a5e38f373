// PTX's fundamental types and state spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace simulator {

struct Type {
  enum Kind : uint8_t { kBits, kUnsigned, kSigned, kFloat, kBfloat, kTensorFloat, kPredicate };

  Kind kind;
  int bits;

  int bytes() const { return bits / 8; }
  bool is_wide() const { return bits == 64; }
  bool is_signed() const { return kind == kSigned; }
  bool is_floating() const { return kind == kFloat || kind == kBfloat || kind == kTensorFloat; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type kPred{Type::kPredicate, 32};
inline constexpr Type kB32{Type::kBits, 32};
inline constexpr Type kB64{Type::kBits, 64};
inline constexpr Type kF32{Type::kFloat, 32};
inline constexpr Type kF64{Type::kFloat, 64};

enum class Space : uint8_t { kGeneric, kGlobal, kConst, kShared, kLocal, kParam };

// These take a name without its dot.
std::optional<Type> parse_type(std::string_view name);
std::optional<Space> parse_space(std::string_view name);

std::string_view name_of(Space space);

constexpr uint64_t round_up(uint64_t size, uint64_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

}  // namespace simulator
