#include "ops/io/csv.h"

#include <array>

namespace plait::io {

CsvParser::CsvParser(std::string_view op, const CsvFormat& format)
    : delimiter_(format.delimiter),
      has_quotes_(format.has_quotes),
      takes_all_(format.positions.empty()),
      missing_(format.missing) {
  if (format.fields.empty()) fail("{}: needs at least one field.", op);
  if (!takes_all_ && format.positions.size() != format.fields.size()) {
    fail("{}: {} columns are selected, but there are {} defaults.", op, format.positions.size(),
         format.fields.size());
  }
  for (const CsvField& field : format.fields) {
    Target target{Column(field.dtype)};
    target.position = takes_all_ ? std::ssize(targets_) : format.positions[targets_.size()];
    if (target.position <= (targets_.empty() ? -1 : targets_.back().position)) {
      fail("{}: the selected columns must rise from 0 or more.", op);
    }
    if (field.dtype != DType::String) target.parse = strings::parser_for(op, field.dtype);
    if (field.fallback) {
      const std::string what = fmt::format("{}: the default of field {}", op, target.position + 1);
      target.fallback = fallback_as(what, *field.fallback, field.dtype);
      if (target.fallback.layout().count() != 1) fail("{} must be one value.", what);
    }
    targets_.push_back(std::move(target));
  }
}

bool CsvParser::cut(std::string_view& rest, std::string_view& text, int64_t position) {
  size_t end = 0;
  if (has_quotes_ && rest.starts_with('"')) {
    unescaped_.clear();
    do {
      const size_t quote = rest.find('"', end + 1);
      if (quote == std::string_view::npos) fail("field {} has no closing quote", position + 1);
      // Of two quotes in a row the second is kept.
      const size_t first = std::max<size_t>(end, 1);
      unescaped_.append(rest.substr(first, quote - first));
      end = quote + 1;
    } while (end < rest.size() && rest[end] == '"');
    if (end < rest.size() && rest[end] != delimiter_) {
      fail("field {} goes on after its closing quote", position + 1);
    }
    text = unescaped_;
  } else {
    for (; end < rest.size() && rest[end] != delimiter_; ++end) {
      if (has_quotes_ && rest[end] == '"') {
        fail("field {} holds a quote, but does not start with one", position + 1);
      }
    }
    text = rest.substr(0, end);
  }
  const bool has_more = end < rest.size();
  rest.remove_prefix(has_more ? end + 1 : end);
  return has_more;
}

void CsvParser::store(Target& target, std::string_view text) const {
  Column& column = target.column;
  if (text.empty() || text == missing_) {
    if (!target.fallback.has_value()) {
      fail("field {} is empty, and has no default", target.position + 1);
    }
    column.add(target.fallback);
  } else if (target.parse == nullptr) {
    column.add_text(text);
  } else if (std::array<std::byte, sizeof(int64_t)> number{}; target.parse(text, number.data())) {
    column.add_numbers(number.data(), size_of(column.dtype()));
  } else {
    fail("field {} is {}, which is not {}", target.position + 1, ops::quoted(text), column.dtype());
  }
}

void CsvParser::add(std::string_view record) {
  const auto check_count = [&](int64_t count) {
    const int64_t wanted = targets_.back().position + 1;
    if (count == wanted || (count > wanted && !takes_all_)) return;
    fail("{} has {} field{} between '{}', and needs {}", ops::quoted(record), count,
         count == 1 ? "" : "s", delimiter_, wanted);
  };
  const auto read = [&](bool stores) {
    std::string_view rest = record, text;
    auto target = targets_.begin();
    int64_t position = 0;
    for (bool has_more = true; has_more; ++position) {
      has_more = cut(rest, text, position);
      if (stores && target != targets_.end() && target->position == position)
        store(*target++, text);
    }
    check_count(position);
  };
  try {
    read(true);
  } catch (const ValueError&) {
    for (Target& target : targets_) target.column.truncate(rows_);
    // With too few or too many fields, a bad value is only the symptom.
    read(false);
    throw;
  }
  ++rows_;
}

std::vector<Array> CsvParser::take(const Ints& sizes) {
  std::vector<Array> arrays;
  arrays.reserve(targets_.size());
  for (Target& target : targets_) arrays.push_back(target.column.take(sizes));
  rows_ = 0;
  return arrays;
}

Tensors decode_csv(const Tensor& lines, const CsvFormat& format) {
  ops::check_strings("decode_csv", lines);
  ops::HostOp op{"decode_csv"};
  for (const CsvField& field : format.fields) {
    op.results.push_back(ops::HostResult::of(field.dtype, lines.shape()));
  }
  op.compute = [blank = CsvParser("decode_csv", format)](std::span<const Array> in) {
    CsvParser parser = blank;
    try {
      for (const std::string* line : ops::strings_of(in[0])) {
        parser.add(std::string_view(*line).substr(0, line->find_last_not_of("\r\n") + 1));
      }
    } catch (const ValueError& error) {
      fail("decode_csv: in string {}, {}.", parser.rows(), error.what());
    }
    return parser.take(in[0].sizes());
  };
  return ops::run(std::move(op), {lines});
}

}  // namespace plait::io
