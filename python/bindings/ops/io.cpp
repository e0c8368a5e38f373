// Binds files, records and the codecs of images. `plait/io.py` adds paths and dicts.
#include "ops/io.h"

#include <nanobind/stl/string.h>

#include "gil.h"
#include "ops/families.h"
#include "ops/io/sequence_example.h"
#include "plait/ops/image_files.h"
#include "trace/trace.h"

namespace plait::python {
namespace {

std::optional<Tensor> default_in(std::string_view op, nb::handle field) {
  return Parameter<std::optional<Tensor>>::convert(op, field.attr("default"));
}

/// Other threads may run while a file is read or an image decoded. A trace may call Python.
template <class Body>
Tensor letting_threads_run(const Body& body) {
  std::optional<WithoutGil> release;
  if (context().trace == nullptr) release.emplace();
  return body();
}

Tensors parse_features(const Tensor& serialized, nb::handle names, nb::handle described) {
  constexpr std::string_view kOp = "parse_example";
  std::vector<io::Feature> features;
  for (const nb::handle feature : described) {
    features.push_back({to_text(kOp, names[features.size()]), to_dtype(kOp, feature.attr("dtype")),
                        to_integers(kOp, feature.attr("shape")), default_in(kOp, feature),
                        to_flag(kOp, feature.attr("sequence"))});
  }
  return io::parse_example(serialized, features);
}

Tensor decode_image(const Tensor& contents, int channels, DType dtype, int shrink, bool fast_dct,
                    bool smooth_chroma) {
  return letting_threads_run([&] {
    return image::decode(contents, {channels, dtype, shrink, fast_dct, smooth_chroma});
  });
}

}  // namespace

io::Compression to_compression(std::string_view op, nb::handle value) {
  if (value.is_none()) return io::Compression::Detect;
  const std::string name = to_text(op, value);
  if (name == "none") return io::Compression::None;
  if (name == "gzip") return io::Compression::Gzip;
  if (name == "zlib") return io::Compression::Zlib;
  fail("{}: the compression must be 'gzip', 'zlib' or 'none', not '{}'.", op, name);
}

io::CsvFormat to_csv_format(std::string_view op, nb::handle value) {
  const std::string delimiter = to_text(op, value.attr("delimiter"));
  if (delimiter.size() != 1) fail("{}: the delimiter must be one byte, not '{}'.", op, delimiter);
  io::CsvFormat format{.delimiter = delimiter[0],
                       .has_quotes = to_flag(op, value.attr("quotes")),
                       .missing = to_text(op, value.attr("missing"))};
  for (const nb::handle field : value.attr("fields")) {
    format.fields.push_back({to_dtype(op, field.attr("dtype")), default_in(op, field)});
  }
  for (const nb::handle position : value.attr("positions")) {
    format.positions.push_back(to_integer(op, position));
  }
  return format;
}

void bind_io(nb::module_ module) {
  def(
      module, "read_file",
      [](const Tensor& path) { return letting_threads_run([&] { return io::read_file(path); }); },
      "path"_a);
  def(module, "write_file", io::write_file, "path"_a, "contents"_a);
  def(module, "parse_example", parse_features, "serialized"_a, "names"_a, "features"_a);
  def(
      module, "steps_of_sequence",
      [](const Tensor& serialized, nb::handle name, bool may_be_missing) {
        return io::steps_of_sequence(serialized, to_text("steps_of_sequence", name),
                                     may_be_missing);
      },
      "serialized"_a, "name"_a, "may_be_missing"_a);
  def(module, "decode_csv", io::decode_csv, "lines"_a, "format"_a);
  def(module, "decode_raw", io::decode_raw, "contents"_a, "dtype"_a, "little_endian"_a = true,
      "length"_a = nb::none(), "The bytes of each string as numbers, along a new last axis.");
  def(module, "serialize_tensor", io::serialize_tensor, "x"_a, "As a `TensorProto`, in a string.");
  def(module, "parse_tensor", io::parse_tensor, "serialized"_a, "dtype"_a, "rank"_a = nb::none(),
      "The reverse of `serialize_tensor`. A traced function needs the `rank`.");
  def(module, "decode_image", decode_image, "contents"_a, "channels"_a = 0, "dtype"_a = "uint8",
      "shrink"_a = 1, "fast_dct"_a = false, "smooth_chroma"_a = true,
      "The bytes of a JPEG or PNG file as (height, width, channels).");
  def(module, "encode_jpeg", image::encode_jpeg, "image"_a, "quality"_a = 95,
      "progressive"_a = false, "subsample_chroma"_a = true);
  def(module, "encode_png", image::encode_png, "image"_a, "compression"_a = -1);

  nb::class_<io::RecordWriter>(module, "RecordWriter")
      .def("__init__",
           [](io::RecordWriter* self, const nb::bytes& path, Raw<io::Compression> compression) {
             new (self) io::RecordWriter({path.c_str(), path.size()},
                                         to_compression("RecordWriter", compression.value));
           })
      .def("write",
           [](io::RecordWriter& self, const nb::bytes& record) {
             self.write({record.c_str(), record.size()});
           })
      .def("flush", &io::RecordWriter::flush)
      .def("close", &io::RecordWriter::close);
}

}  // namespace plait::python
