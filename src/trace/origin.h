// Which line and which layer the ops made on this thread belong to.
#pragma once

#include <memory>
#include <string>

#include "ir/primitive.h"

namespace plait {

/// Null if nothing is known. Finding the user's line is slow, so it can be left out.
std::shared_ptr<const ir::Origin> current_origin(bool with_location = true);

/// Whether a trace, a recorder or a check would read the origin of an op made now.
bool wants_origins();

/// Ops belong to this layer, within those that are open already, until `leave_layer`.
void enter_layer(const std::string& name);
void leave_layer();

/// While it lives, ops belong where the op that they differentiate does, if that is known.
class GradientOrigin {
 public:
  explicit GradientOrigin(const std::shared_ptr<const ir::Origin>& forward);
  ~GradientOrigin();
  GradientOrigin(const GradientOrigin&) = delete;
  GradientOrigin& operator=(const GradientOrigin&) = delete;

  /// Whether one lives on this thread.
  static bool is_open();

 private:
  std::shared_ptr<const ir::Origin> outer_;
};

}  // namespace plait
