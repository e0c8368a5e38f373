// Storing a traced function in a file with its variables, and running it in another process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plait/function.h"
#include "plait/variable.h"

namespace plait {

struct ExportOptions {
  /// For whoever loads the file. Those left out are "input_0", ... and "output_0", ....
  std::vector<std::string> argument_names;
  std::vector<std::string> result_names;
  /// The values of the free sizes while the function is traced: one for all, or one for each in
  /// order. Few fixed sizes equal the default.
  std::vector<int64_t> example_sizes = {83};

  int64_t example_size(size_t index) const {
    return example_sizes.at(example_sizes.size() == 1 ? 0 : index);
  }
};

/// Traces `body`, which may be a `Function`, and writes its graph and its variables' values to
/// `path`. Nothing runs. If it throws, a file that was at `path` is unchanged.
void export_function(const Function::Body& body, const std::string& path,
                     const std::vector<TensorSpec>& input_signature,
                     const ExportOptions& options = {});

namespace stored {
struct Program;
}

/// It is compiled on its first call. Copies share their variables, and calls are safe from several
/// threads. A traced function may call it, but it has no gradient.
class LoadedFunction {
 public:
  struct Port {
    std::string name;
    TensorSpec spec;
  };

  explicit LoadedFunction(std::shared_ptr<const stored::Program> program);

  /// Converts the arguments to their dtypes. Throws `ValueError` for sizes that the graph does not
  /// serve.
  Tensors operator()(const Tensors& arguments) const;

  const std::vector<Port>& arguments() const;
  const std::vector<Port>& results() const;
  /// Calls read these, and those of a training step assign them. The file does not change.
  const std::vector<Variable>& variables() const;

  const stored::Program& program() const { return *program_; }

 private:
  std::shared_ptr<const stored::Program> program_;
  std::shared_ptr<TraceCache> cache_;
};

/// Reads and verifies an exported function. Throws `std::system_error` if the file cannot be read,
/// and `ValueError` if it is damaged or from a newer plait.
LoadedFunction load(const std::string& path);

}  // namespace plait
