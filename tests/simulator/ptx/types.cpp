#include "ptx/types.h"

namespace simulator {

std::optional<Type> parse_type(std::string_view name) {
  if (name == "pred") return kPred;
  if (name == "bf16") return Type{Type::kBfloat, 16};
  if (name == "tf32") return Type{Type::kTensorFloat, 32};
  if (name.empty()) return std::nullopt;
  const size_t kind = std::string_view("busf").find(name[0]);  // In the order of Type::Kind.
  const std::string_view size = name.substr(1);
  const int bits = size == "8" ? 8 : size == "16" ? 16 : size == "32" ? 32 : size == "64" ? 64 : 0;
  if (kind == std::string_view::npos || bits == 0) return std::nullopt;
  return Type{static_cast<Type::Kind>(kind), bits};
}

std::optional<Space> parse_space(std::string_view name) {
  if (name == "global") return Space::kGlobal;
  if (name == "const") return Space::kConst;
  if (name == "shared" || name == "shared::cta") return Space::kShared;
  if (name == "local") return Space::kLocal;
  if (name == "param" || name == "param::entry" || name == "param::func") return Space::kParam;
  return std::nullopt;
}

std::string_view name_of(Space space) {
  switch (space) {
    case Space::kGeneric: return "generic";
    case Space::kGlobal: return "global";
    case Space::kConst: return "constant";
    case Space::kShared: return "shared";
    case Space::kLocal: return "local";
    case Space::kParam: return "parameter";
  }
  return "unknown";
}

}  // namespace simulator
