// Makes a Call's kernel again from its name, its settings and its data.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "ir/primitive.h"

namespace plait::stored {

/// The callee for inputs of these types. Throws unless they are what its kernel takes.
using CalleeMaker = std::function<std::shared_ptr<const ir::Callee>(const std::vector<ir::Type>&)>;

bool can_remake(std::string_view name);

/// `data` has no value if the callee has none. Throws `UnknownWord` unless `can_remake(name)`.
CalleeMaker callee_maker(std::string_view name, std::string_view settings, const Array& data);

}  // namespace plait::stored
