// The parameters that the ops on files share with the datasets that read files.
#pragma once

#include "def.h"
#include "plait/io.h"

namespace plait::python {

/// None, "none", "gzip" or "zlib".
io::Compression to_compression(std::string_view op, nb::handle value);
/// From a `plait.io.CsvFormat`.
io::CsvFormat to_csv_format(std::string_view op, nb::handle value);

PLAIT_PARAMETER(io::Compression, "str", to_compression(op, value));
PLAIT_PARAMETER(io::CsvFormat, "typing.Any", to_csv_format(op, value));

}  // namespace plait::python
