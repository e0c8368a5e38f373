#include "plait/ints.h"

#include "core/fail.h"

namespace plait {

Ints Ints::filled(int count, int64_t value) {
  Ints result;
  for (int i = 0; i < count; ++i) result.push_back(value);
  return result;
}

Ints Ints::range(int first, int last) {
  Ints result;
  for (int i = first; i < last; ++i) result.push_back(i);
  return result;
}

void Ints::throw_too_many() { fail("a tensor can have at most {} axes.", kMaxRank); }

int64_t product(const Ints& values) {
  int64_t result = 1;
  for (const int64_t value : values) result = checked_multiply(result, value);
  return result;
}

std::string to_string(const Ints& values) { return to_string(to_shape(values)); }

}  // namespace plait
