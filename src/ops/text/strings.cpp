#include "ops/text/strings.h"

#include "ops/call.h"

namespace plait::ops {

Tensor equal_strings(const Tensor& a, const Tensor& b) {
  return call_on_elements("equal", "", {a, b}, DType::Bool, [](const Elements& at) {
    element<bool>(at[2]) = text_at(at[0]) == text_at(at[1]);
  });
}

Tensor select_strings(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  return call_on_elements(
      "where", "", {condition, if_true, if_false}, DType::String, [](const Elements& at) {
        element<const std::string*>(at[3]) = &text_at(at[*at[0] != std::byte{0} ? 1 : 2]);
      });
}

}  // namespace plait::ops
