#include "ops/io/records.h"

#include <isa-l/crc.h>
#include <zlib.h>

#include <array>
#include <bit>
#include <mutex>

#include "core/fail.h"
#include "ops/io/whole_files.h"
#include "plait/io.h"

namespace plait::io {

uint32_t record_checksum(std::string_view bytes) {
  auto* first = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  const uint32_t crc = ~crc32_iscsi(first, static_cast<int>(bytes.size()), ~0U);
  return std::rotr(crc, 15) + 0xa282ead8U;
}

struct RecordWriter::State {
  std::string path;
  ops::File file;
  z_stream stream{};
  bool compresses = false;
  std::mutex mutex;

  void check_open() const {
    if (!file) fail("the writer of {} is closed.", path);
  }

  void put(const void* bytes, size_t size) const {
    if (size > 0 && std::fwrite(bytes, 1, size, file.get()) != size) ops::fail_on_file(path);
  }

  void add(const void* bytes, size_t size, int flush = Z_NO_FLUSH) {
    if (!compresses) return put(bytes, size);
    stream.next_in = static_cast<Bytef*>(const_cast<void*>(bytes));
    stream.avail_in = size;
    std::array<Bytef, 1U << 14U> out;
    do {
      stream.next_out = out.data();
      stream.avail_out = out.size();
      deflate(&stream, flush);
      put(out.data(), out.size() - stream.avail_out);
    } while (stream.avail_out == 0);
  }
};

RecordWriter::RecordWriter(const std::string& path, Compression compression)
    : state_(std::make_unique<State>()) {
  state_->path = path;
  state_->file = ops::open_file(path, "wb");
  state_->compresses = compression == Compression::Gzip || compression == Compression::Zlib;
  constexpr int kUsualMemoryLevel = 8;
  if (state_->compresses &&
      deflateInit2(&state_->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                   compression == Compression::Gzip ? kGzipWindow : kZlibWindow, kUsualMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

RecordWriter::~RecordWriter() {
  try {
    close();
  } catch (const std::exception&) {
    state_->file = nullptr;
  }
  if (state_->compresses) deflateEnd(&state_->stream);
}

void RecordWriter::write(std::string_view record) {
  const std::lock_guard lock(state_->mutex);
  state_->check_open();
  if (std::ssize(record) > kMaxRecordBytes) {
    fail("{}: a record of {} bytes is over the limit of {}.", state_->path, record.size(),
         kMaxRecordBytes);
  }
  const uint64_t length = record.size();
  for (const std::string_view part :
       {std::string_view(reinterpret_cast<const char*>(&length), sizeof(length)), record}) {
    const uint32_t checksum = record_checksum(part);
    state_->add(part.data(), part.size());
    state_->add(&checksum, sizeof(checksum));
  }
}

void RecordWriter::flush() {
  const std::lock_guard lock(state_->mutex);
  state_->check_open();
  state_->add(nullptr, 0, Z_SYNC_FLUSH);
  if (std::fflush(state_->file.get()) != 0) ops::fail_on_file(state_->path);
}

void RecordWriter::close() {
  const std::lock_guard lock(state_->mutex);
  if (!state_->file) return;
  state_->add(nullptr, 0, Z_FINISH);
  if (std::fclose(state_->file.release()) != 0) ops::fail_on_file(state_->path);
}

}  // namespace plait::io
