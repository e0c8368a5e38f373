// The datasets that read files: TFRecords, lines, and delimited text.
#include <algorithm>
#include <cstring>

#include "data/files/file_stream.h"
#include "data/pipeline/errors.h"
#include "ops/io/csv.h"
#include "ops/io/records.h"

namespace plait::data {
namespace {

using io::Compression;

Compression gzip_or_none(std::string_view start) {
  return start.starts_with("\x1F\x8B\x08") ? Compression::Gzip : Compression::None;
}

/// Reads the rows of one file. Its errors are `ValueError`s with the cause alone.
class RowReader {
 public:
  RowReader(const std::string& path, Compression compression, FileStream::Detect detect)
      : stream(path, compression, detect) {}
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  virtual ~RowReader() = default;

  /// False at the end.
  virtual bool read_row() = 0;
  /// The `count` rows that were read since the last call.
  virtual Arrays take(int64_t count) = 0;
  /// Where the row that was begun last is.
  virtual std::string place() const { return fmt::format("{} {}", unit(), number()); }
  virtual std::string_view unit() const = 0;
  virtual int64_t number() const = 0;

  FileStream stream;
  /// Whether the row whose reading failed has been passed, so that the next can be read.
  bool can_go_on = false;
};

class RecordRows final : public RowReader {
 public:
  RecordRows(const std::string& path, Compression compression)
      : RowReader(path, compression, detect) {}

  bool read_row() override {
    ++index_;
    start_ = stream.position();
    if (stream.peek().empty()) return false;
    frame_.clear();
    const bool is_whole = stream.read(kHeaderBytes, frame_);
    if (!is_whole || !has_header(frame_)) {
      fail("{}{}", is_whole ? "the checksum of its length is wrong" : "it is truncated",
           index_ == 0 ? ", so this may be no TFRecord file" : "");
    }
    const auto length = number_in<uint64_t>(frame_);
    if (length > io::kMaxRecordBytes) {
      fail("it claims {} bytes, and the limit is {}", length, io::kMaxRecordBytes);
    }
    // A claim alone gets little memory.
    std::string record;
    record.reserve(std::min<uint64_t>(length, 1U << 24U));
    frame_.clear();
    if (!stream.read(length, record) || !stream.read(sizeof(uint32_t), frame_)) {
      fail("it is truncated: it has {} of its {} bytes{}", record.size(), length,
           record.size() == length ? ", and no checksum" : "");
    }
    can_go_on = number_in<uint32_t>(frame_) != io::record_checksum(record);
    if (can_go_on) fail("it is corrupt: the checksum of its {} bytes is wrong", length);
    records_.push_back(std::move(record));
    return true;
  }

  Arrays take(int64_t count) override {
    Arrays arrays = {Array::from_strings({count}, std::exchange(records_, {}))};
    records_.reserve(count);
    return arrays;
  }
  std::string place() const override { return fmt::format("record {} at byte {}", index_, start_); }
  std::string_view unit() const override { return "record"; }
  int64_t number() const override { return index_; }

 private:
  static constexpr size_t kHeaderBytes = 12;

  template <class T>
  static T number_in(std::string_view bytes) {
    T number = 0;
    std::memcpy(&number, bytes.data(), sizeof(number));
    return number;
  }

  static bool has_header(std::string_view start) {
    return start.size() >= kHeaderBytes &&
           number_in<uint32_t>(start.substr(8)) == io::record_checksum(start.substr(0, 8));
  }

  /// A length may look like the mark of a compression, so its checksum decides.
  static Compression detect(std::string_view start) {
    if (has_header(start)) return Compression::None;
    for (const char* mark : {"\x78\x01", "\x78\x5E", "\x78\x9C", "\x78\xDA"}) {
      if (start.starts_with(mark)) return Compression::Zlib;
    }
    return gzip_or_none(start);
  }

  std::string frame_;
  std::vector<std::string> records_;
  int64_t index_ = -1, start_ = 0;
};

class TextRows : public RowReader {
 public:
  TextRows(const std::string& path, Compression compression)
      : RowReader(path, compression, gzip_or_none) {}

  std::string_view unit() const override { return "line"; }
  int64_t number() const override { return first_line_; }

 protected:
  bool begin_line(std::string& text) {
    first_line_ = lines_ + 1;
    if (lines_ == 0) look_at_start();
    text.clear();
    return add_line(text);
  }

  /// Appends the next line without its ending. False at the end.
  bool add_line(std::string& text) {
    if (stream.peek().empty()) return false;
    for (bool has_ended = false; !has_ended;) {
      const std::string_view bytes = stream.peek(), part = bytes.substr(0, bytes.find(ending_));
      if (static_cast<int64_t>(text.size() + part.size()) > io::kMaxLineBytes) {
        fail("it has more than {} bytes, which is the limit", io::kMaxLineBytes);
      }
      text.append(part);
      has_ended = bytes.empty() || part.size() < bytes.size();
      stream.consume(std::min(part.size() + 1, bytes.size()));
    }
    for (returns_ = 0; text.ends_with('\r'); ++returns_) text.pop_back();
    ++lines_;
    return true;
  }

  /// What ended the line that was added last.
  std::string line_break() const { return std::string(returns_, '\r') + ending_; }

 private:
  void look_at_start() {
    const std::string_view start = stream.peek();
    const bool is_wide = start.size() >= 4 && (start[0] == 0) == (start[2] == 0) &&
                         (start[1] == 0) == (start[3] == 0) && (start[0] == 0) != (start[1] == 0);
    if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") || is_wide) {
      fail("the file is in UTF-16 or UTF-32. Save it as UTF-8");
    }
    if (start.starts_with("PK\x03\x04")) {
      fail("the file is a ZIP archive or an Excel workbook. Unpack it, or save it as text");
    }
    // As classic Mac OS, and Excel for it, end their lines.
    if (start.find('\n') == std::string_view::npos && start.find('\r') < start.size() - 1) {
      ending_ = '\r';
    }
    if (start.starts_with("\xEF\xBB\xBF")) stream.consume(3);
  }

  char ending_ = '\n';
  size_t returns_ = 0;
  int64_t lines_ = 0, first_line_ = 1;
};

class LineRows final : public TextRows {
 public:
  using TextRows::TextRows;

  bool read_row() override {
    std::string line;
    if (!begin_line(line)) return false;
    lines_read_.push_back(std::move(line));
    return true;
  }
  Arrays take(int64_t count) override {
    return {Array::from_strings({count}, std::exchange(lines_read_, {}))};
  }

 private:
  std::vector<std::string> lines_read_;
};

class CsvRows final : public TextRows {
 public:
  CsvRows(const std::string& path, Compression compression, const io::CsvFormat& format,
          io::CsvParser parser, bool has_header)
      : TextRows(path, compression),
        parser_(std::move(parser)),
        delimiter_(format.delimiter),
        has_quotes_(format.has_quotes),
        // With one field, an empty line is how a missing value is written.
        skips_blank_(format.fields.size() > 1 || !format.positions.empty()),
        is_at_header_(has_header) {}

  bool read_row() override {
    do {
      if (!read_record()) return false;
    } while (is_blank() || std::exchange(is_at_header_, false));
    can_go_on = true;
    parser_.add(record_);
    can_go_on = false;
    return true;
  }
  Arrays take(int64_t count) override { return parser_.take({count}); }

 private:
  bool is_blank() const {
    return skips_blank_ &&
           std::ranges::all_of(record_, [&](char c) { return c == ' ' && c != delimiter_; });
  }

  /// A line break between quotes belongs to its field.
  bool read_record() {
    if (!begin_line(record_)) return false;
    bool is_quoted = false;
    for (size_t at = 0, reopening = 0; has_quotes_;) {
      for (; (at = record_.find('"', at)) < record_.size(); ++at) {
        if (is_quoted) reopening = at + 1;
        // One within an unquoted field is an error of this row, and must not take in the next.
        is_quoted = !is_quoted && (at == reopening || record_[at - 1] == delimiter_);
      }
      if (!is_quoted) break;
      at = record_.size();
      if (!add_line(record_ += line_break())) break;
    }
    return true;
  }

  io::CsvParser parser_;
  char delimiter_;
  bool has_quotes_, skips_blank_, is_at_header_;
  std::string record_;
};

using OpenRows = std::function<std::unique_ptr<RowReader>(const std::string& path)>;

class FromFiles final : public Cursor {
 public:
  FromFiles(Array paths, OpenRows open, bool skips_errors)
      : paths_(std::move(paths)), open_(std::move(open)), skips_errors_(skips_errors) {}

  void start(uint64_t /*round*/) override {
    file_ = nullptr;
    error_.clear();
    opened_ = row_ = rows_ = 0;
  }

  bool next(Element& element) override {
    while (row_ == rows_) {
      if (!error_.empty()) throw ValueError(error_);
      if (!file_ && opened_ == paths_.layout().count()) return false;
      if (!file_) file_ = open_(*ops::strings_of(paths_)[opened_++]);
      read_block();
    }
    element = {block_, row_++};
    return true;
  }

 private:
  /// The rows before an error are given first.
  void read_block() {
    // One row that waits in a shuffle keeps its block alive, so blocks are small.
    constexpr int64_t kMostRows = 128;
    const int64_t end = file_->stream.position() + (int64_t{1} << 15);
    Source source{std::make_shared<const std::string>(
        fmt::format("{}, {}", file_->stream.path(), file_->unit()))};
    source.numbers.reserve(kMostRows);
    bool has_more = true;
    for (row_ = rows_ = 0; has_more && rows_ < kMostRows && file_->stream.position() < end;) {
      try {
        has_more = file_->read_row();
        if (!has_more) break;
        ++rows_;
        source.numbers.push_back(file_->number());
      } catch (const ValueError& cause) {
        has_more = skips_errors_ && std::exchange(file_->can_go_on, false);
        if (skips_errors_) continue;
        error_ = fmt::format("{}, {}: {}.", file_->stream.path(), file_->place(), cause.what());
      }
    }
    block_ = {new Arrays(file_->take(rows_)), std::move(source)};
    if (!has_more) file_ = nullptr;
  }

  Array paths_;
  OpenRows open_;
  bool skips_errors_;
  std::unique_ptr<RowReader> file_;
  std::string error_;
  std::shared_ptr<const Arrays> block_;
  int64_t opened_ = 0, row_ = 0, rows_ = 0;
};

Dataset from_files(std::string_view op, const Tensor& paths, Fields fields, const OpenRows& open) {
  if (paths.dtype() != DType::String) {
    fail<TypeError>("{}: the paths must be strings, not {}.", op, paths.dtype());
  }
  Stage stage{std::move(fields)};
  stage.depend_on(paths);
  const auto opener = [&](bool skips_errors) {
    return [=](const Values& values) {
      return std::make_unique<FromFiles>(owned(values(paths)), open, skips_errors);
    };
  };
  stage.open = opener(false);
  stage.open_skipping_errors = opener(true);
  return finished(std::move(stage));
}

}  // namespace

Dataset Dataset::read_records(const Tensor& paths, Compression compression) {
  return from_files("read_records", paths, {{DType::String}}, [=](const std::string& path) {
    return std::make_unique<RecordRows>(path, compression);
  });
}

Dataset Dataset::read_lines(const Tensor& paths, Compression compression) {
  return from_files("read_lines", paths, {{DType::String}}, [=](const std::string& path) {
    return std::make_unique<LineRows>(path, compression);
  });
}

Dataset Dataset::read_delimited(const Tensor& paths, const io::CsvFormat& format, bool has_header,
                                Compression compression) {
  Fields fields;
  for (const io::CsvField& field : format.fields) fields.push_back({field.dtype});
  return from_files("read_delimited", paths, std::move(fields),
                    [=, parser = io::CsvParser("read_delimited", format)](const std::string& path) {
                      return std::make_unique<CsvRows>(path, compression, format, parser,
                                                       has_header);
                    });
}

}  // namespace plait::data
