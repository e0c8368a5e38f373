// Parses `Example` messages: {1: {1: repeated {1: name, 2: {1: bytes | 2: floats | 3: integers}}}}.
#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "ops/io/column.h"
#include "ops/io/sequence_example.h"
#include "plait/io.h"
#include "runtime/evaluate.h"
#include "trace/conversion.h"
#include "trace/trace.h"

namespace plait::io {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

/// Calls `visit` on the bytes of each of a message's fields that have the number `tag`.
template <class Visit>
void for_each_part(std::string_view message, uint32_t tag, const Visit& visit) {
  for (pbf_reader fields(message.data(), message.size());
       fields.next(tag, Wire::length_delimited);) {
    const auto part = fields.get_view();
    visit(std::string_view(part.data(), part.size()));
  }
}

/// The values of one feature. Without a `kind` it is absent.
struct List {
  uint32_t kind = 0;
  std::string_view bytes;
};

constexpr std::array kListKinds = {DType::String, DType::Float32, DType::Int64};

List list_in(std::string_view feature) {
  List list;
  for (pbf_reader fields(feature.data(), feature.size()); fields.next();) {
    if (fields.tag() > kListKinds.size() || fields.wire_type() != Wire::length_delimited) {
      fields.skip();
      continue;
    }
    list.kind = fields.tag();
    const auto part = fields.get_view();
    list.bytes = {part.data(), part.size()};
  }
  return list;
}

/// Numbers may be packed or not.
void read_list(std::string_view list, Column& column) {
  const DType dtype = column.dtype();
  const auto add = [&](auto number) { column.add_numbers(&number, sizeof(number)); };
  for (pbf_reader fields(list.data(), list.size()); fields.next(1);) {
    const bool is_packed = fields.wire_type() == Wire::length_delimited;
    if (is_packed && dtype == DType::Int64) {
      for (const int64_t number : fields.get_packed_int64()) add(number);
    } else if (is_packed) {
      const auto part = fields.get_view();
      if (dtype == DType::String) {
        column.add_text({part.data(), part.size()});
      } else {
        if (part.size() % sizeof(float) != 0) throw protozero::invalid_length_exception();
        column.add_numbers(part.data(), part.size());
      }
    } else if (dtype == DType::Int64 && fields.wire_type() == Wire::varint) {
      add(fields.get_int64());
    } else if (dtype == DType::Float32 && fields.wire_type() == Wire::fixed32) {
      add(fields.get_float());
    } else {
      throw protozero::unknown_pbf_wire_type_exception();
    }
  }
}

class ExampleParser {
 public:
  explicit ExampleParser(std::vector<Feature> features) : features_(std::move(features)) {
    for (const Feature& feature : features_) {
      if (std::ranges::count(kListKinds, feature.dtype) == 0) {
        fail<TypeError>("parse_example: '{}' must be float32, int64 or string, not {}.",
                        feature.name, feature.dtype);
      }
      if (std::ranges::any_of(feature.shape, [](int64_t size) { return size < 0; }) ||
          (feature.is_sequence && feature.shape.contains(0))) {
        fail("parse_example: '{}' cannot have the shape {}.", feature.name, feature.shape);
      }
      if (!places_.emplace(feature.name, places_.size()).second) {
        fail("parse_example: '{}' is asked for twice.", feature.name);
      }
      counts_.push_back(product(feature.shape));
      fallbacks_.push_back(fallback_of(feature));
    }
  }
  ExampleParser(const ExampleParser&) = delete;
  ExampleParser& operator=(const ExampleParser&) = delete;

  std::vector<Array> operator()(const Array& serialized) const {
    const auto records = ops::strings_of(serialized);
    const size_t width = features_.size();
    std::vector<List> lists(records.size() * width);
    std::vector<Array> results;
    results.reserve(width);
    try {
      std::vector<size_t> order;
      for (size_t i = 0; i < records.size(); ++i) find_lists(*records[i], &lists[i * width], order);
      for (size_t i = 0; i < width; ++i) results.push_back(gather(i, lists, serialized.sizes()));
    } catch (const protozero::exception&) {
      fail_on_malformed(records);
    }
    return results;
  }

 private:
  static Array fallback_of(const Feature& feature) {
    const std::string what = fmt::format("parse_example: the default of '{}'", feature.name);
    if (!feature.fallback && !feature.is_sequence) return {};
    const bool is_text = feature.dtype == DType::String;
    Array value =
        fallback_as(what, feature.fallback.value_or(is_text ? Tensor(ops::string_scalar("")) : 0),
                    feature.dtype);
    const int64_t wanted = feature.is_sequence ? 1 : product(feature.shape);
    if (value.layout().count() != wanted) {
      fail("{} has {} values, and must have {}.", what, value.layout().count(), wanted);
    }
    return value;
  }

  /// One writer gives its features in one order, which `order` remembers to save the hashing.
  void find_lists(std::string_view record, List* lists, std::vector<size_t>& order) const {
    size_t position = 0;
    for_each_part(record, 1, [&](std::string_view entries) {
      for_each_part(entries, 1, [&](std::string_view entry) {
        std::string_view name, feature;
        for (pbf_reader fields(entry.data(), entry.size()); fields.next();) {
          if (fields.tag() > 2 || fields.wire_type() != Wire::length_delimited) {
            fields.skip();
            continue;
          }
          std::string_view& part = fields.tag() == 1 ? name : feature;
          const auto view = fields.get_view();
          part = {view.data(), view.size()};
        }
        if (position == order.size()) order.push_back(0);
        size_t& place = order[position++];
        if (features_[place].name != name) {
          const auto found = places_.find(name);
          if (found == places_.end()) return;
          place = found->second;
        }
        lists[place] = list_in(feature);
      });
    });
  }

  Array gather(size_t place, const std::vector<List>& lists, Ints sizes) const {
    const Feature& feature = features_[place];
    const int64_t count = counts_[place], rows = product(sizes);
    const auto where = [&](int64_t row) {
      return fmt::format("parse_example: the feature '{}'{}", feature.name,
                         sizes.empty() ? "" : fmt::format(" of example {} in the batch", row));
    };
    Column column(feature.dtype);
    const auto read = [&](int64_t row) {
      const List& list = lists[row * features_.size() + place];
      if (list.kind != 0 && kListKinds[list.kind - 1] != feature.dtype) {
        fail("{} holds {}, not {}.", where(row), kListKinds[list.kind - 1], feature.dtype);
      }
      const int64_t before = column.size();
      read_list(list.bytes, column);
      return list.kind == 0 ? -1 : column.size() - before;
    };
    int64_t longest = 0;
    for (int64_t row = 0; feature.is_sequence && row < rows; ++row) {
      const int64_t found = std::max<int64_t>(read(row), 0);
      if (found % count != 0) {
        fail("{} has {} values, which are not rows of {}.", where(row), found, feature.shape);
      }
      longest = std::max(longest, found);
    }
    // With one example there is nothing to pad.
    if (!feature.is_sequence || rows > 1) {
      column = Column(feature.dtype);
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t found = read(row);
        if (feature.is_sequence) {
          while (column.size() < (row + 1) * longest) column.add(fallbacks_[place]);
        } else if (found < 0 && fallbacks_[place].has_value()) {
          column.add(fallbacks_[place]);
        } else if (found < 0 && count > 0) {
          fail("{} is missing, and has no default.", where(row));
        } else if (found >= 0 && found != count) {
          fail("{} has {} values, and the shape {} needs {}.", where(row), found, feature.shape,
               count);
        }
        if (row == 0) column.reserve(rows * column.size());
      }
    }
    if (feature.is_sequence) sizes.push_back(longest / count);
    for (const int64_t size : feature.shape) sizes.push_back(size);
    return column.take(sizes);
  }

  [[noreturn]] void fail_on_malformed(std::span<const std::string* const> records) const {
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        std::vector<List> lists(features_.size());
        std::vector<size_t> order;
        find_lists(*records[i], lists.data(), order);
        for (const List& list : lists) {
          Column column(kListKinds[std::max(list.kind, 1U) - 1]);
          read_list(list.bytes, column);
        }
      } catch (const protozero::exception&) {
        fail("parse_example: string {} is not a serialized Example: {}.", i,
             ops::quoted(*records[i]));
      }
    }
    fail<InternalError>("parse_example lost a malformed example.");
  }

  const std::vector<Feature> features_;
  std::unordered_map<std::string_view, size_t> places_;
  std::vector<int64_t> counts_;
  std::vector<Array> fallbacks_;
};

/// The `FeatureList` of that name in a `SequenceExample`: {2: {1: repeated {1: name, 2: list}}}.
std::optional<std::string_view> feature_list_in(std::string_view record, std::string_view name) {
  std::optional<std::string_view> found;
  for_each_part(record, 2, [&](std::string_view entries) {
    for_each_part(entries, 1, [&](std::string_view entry) {
      std::string_view key, list;
      for_each_part(entry, 1, [&](std::string_view part) { key = part; });
      for_each_part(entry, 2, [&](std::string_view part) { list = part; });
      if (key == name) found = list;
    });
  });
  return found;
}

std::string example_of(const std::string& name, std::string_view feature) {
  std::string entry, features, example;
  protozero::pbf_writer(entry).add_string(1, name);
  protozero::pbf_writer(entry).add_bytes(2, feature.data(), feature.size());
  protozero::pbf_writer(features).add_message(1, entry);
  protozero::pbf_writer(example).add_message(1, features);
  return example;
}

}  // namespace

Tensor steps_of_sequence(const Tensor& serialized, const std::string& name, bool may_be_missing) {
  constexpr std::string_view kOp = "parse_single_sequence_example";
  ops::check_string_scalar(kOp, serialized);
  const auto compute = [=](std::span<const Array> in) {
    const std::string& record = *ops::strings_of(in[0])[0];
    std::vector<std::string> steps;
    try {
      const auto list = feature_list_in(record, name);
      if (!list && !may_be_missing) fail("{}: the feature list '{}' is missing.", kOp, name);
      for_each_part(list.value_or(""), 1,
                    [&](std::string_view feature) { steps.push_back(example_of(name, feature)); });
    } catch (const protozero::exception&) {
      fail("{}: this is not a serialized SequenceExample: {}.", kOp, ops::quoted(record));
    }
    const int64_t count = std::ssize(steps);
    return std::vector{Array::from_strings({count}, std::move(steps))};
  };
  const ops::HostResult steps{DType::String, ops::HostResult::Sizes(1)};
  return ops::run({std::string(kOp), {steps}, compute}, {serialized})[0];
}

Array fallback_as(std::string_view what, const Tensor& value, DType dtype) {
  if (!value.is_concrete()) fail<TypeError>("{} must be a constant.", what);
  if (!converts_implicitly(value.dtype(), dtype) &&
      !(is_integer(dtype) && is_integer(value.dtype())) &&
      !(is_float(dtype) && value.dtype() != DType::String)) {
    fail<TypeError>("{} is {}, and must be {}.", what, value.dtype(), dtype);
  }
  const Array array = runtime::contiguous(value.array());
  return dtype == DType::String ? runtime::with_own_strings(array) : runtime::copy_as(array, dtype);
}

Tensors parse_example(const Tensor& serialized, const std::vector<Feature>& features) {
  ops::check_strings("parse_example", serialized);
  if (features.empty()) fail("parse_example: needs at least one feature.");
  const auto parser = std::make_shared<const ExampleParser>(features);
  ops::HostOp op{"parse_example"};
  for (const Feature& feature : features) {
    ops::HostResult::Sizes sizes(feature.is_sequence ? 1 : 0);
    sizes.insert(sizes.end(), feature.shape.begin(), feature.shape.end());
    op.results.push_back(ops::HostResult::of(feature.dtype, serialized.shape(), sizes));
  }
  op.compute = [parser](std::span<const Array> in) { return (*parser)(in[0]); };
  return ops::run(std::move(op), {serialized});
}

}  // namespace plait::io
