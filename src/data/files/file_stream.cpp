#include "data/files/file_stream.h"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>

#include "data/pipeline/ahead.h"
#include "ops/io/records.h"

namespace plait::data {
namespace {

constexpr size_t kBufferBytes = 1U << 17U;

}  // namespace

FileStream::FileStream(std::string path, io::Compression compression, Detect detect)
    : path_(std::move(path)), file_(ops::open_file(path_, "rb")), raw_(new char[kBufferBytes]) {
  ready_ = read_raw();
  if (compression == io::Compression::Detect) compression = detect(ready_);
  if (compression == io::Compression::None) return;
  inflated_.reset(new char[kBufferBytes]);
  inflater_ = std::make_unique<z_stream>();
  inflater_->next_in = reinterpret_cast<Bytef*>(raw_.get());
  inflater_->avail_in = std::exchange(ready_, {}).size();
  const bool is_gzip = compression == io::Compression::Gzip;
  if (inflateInit2(inflater_.get(), is_gzip ? io::kGzipWindow : io::kZlibWindow) != Z_OK) {
    throw std::bad_alloc();
  }
}

FileStream::~FileStream() {
  if (inflater_) inflateEnd(inflater_.get());
}

std::string_view FileStream::read_raw() {
  for (;;) {
    checkpoint();
    // A forked process shares the descriptor's own position. A pipe has no other.
    ssize_t count = pread(fileno(file_.get()), raw_.get(), kBufferBytes, raw_position_);
    if (count < 0 && errno == ESPIPE) count = ::read(fileno(file_.get()), raw_.get(), kBufferBytes);
    if (count >= 0) {
      raw_position_ += count;
      return {raw_.get(), static_cast<size_t>(count)};
    }
    if (errno != EINTR) ops::fail_on_file(path_);
  }
}

void FileStream::refill() {
  if (!inflater_) {
    ready_ = read_raw();
    return;
  }
  z_stream& stream = *inflater_;
  while (ready_.empty()) {
    if (stream.avail_in == 0) {
      stream.avail_in = read_raw().size();
      stream.next_in = reinterpret_cast<Bytef*>(raw_.get());
    }
    if (is_between_members_ && stream.avail_in == 0) return;
    stream.next_out = reinterpret_cast<Bytef*>(inflated_.get());
    stream.avail_out = kBufferBytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    is_between_members_ = status == Z_STREAM_END;
    ready_ = {inflated_.get(), kBufferBytes - stream.avail_out};
    if (status == Z_BUF_ERROR) {
      fail("the compressed file is truncated: it ends after {} bytes", raw_position_);
    }
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END) {
      ready_ = {};
      fail("the file is corrupt near its byte {}, or not compressed as was said: {}",
           raw_position_ - stream.avail_in, stream.msg != nullptr ? stream.msg : "bad data");
    }
    // Files that were joined with `cat` are one file.
    if (is_between_members_) inflateReset(&stream);
  }
}

bool FileStream::read(size_t count, std::string& out) {
  while (count > 0) {
    const std::string_view part = peek().substr(0, count);
    if (part.empty()) return false;
    out.append(part);
    consume(part.size());
    count -= part.size();
  }
  return true;
}

}  // namespace plait::data
