// Changes one field of a program at a time. Changed bytes alone would seldom keep to the schema,
// and so would seldom reach the checks of the graph, the compiler or the kernels.
#include <random>

#include "export/file_parts.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace plait::testing {
namespace {

class Mutator {
 public:
  Mutator(schema::ProgramT& program, unsigned seed) : program_(program), engine_(seed) {}

  void change_one() {
    if (program_.graphs.empty()) return;
    schema::GraphT& graph = *one_of(program_.graphs);
    switch (below(16)) {
      case 0: return change(graph.outputs);
      case 1: return change(program_.updates);
      case 2: return change_one_of(program_.guards, [&](auto& x) { change(x.size); });
      case 3: return change_one_of(program_.arguments, [&](auto& x) { change_type(x); });
      case 4: return change_one_of(program_.arrays, [&](auto& x) { change_type(x); });
      case 5: return program_.guards.clear();
      case 6:
      case 7: return change_one_of(program_.sizes, [&](auto& x) { change_size(x); });
      default: return change_one_of(graph.nodes, [&](auto& x) { change_node(x); });
    }
  }

 private:
  size_t below(size_t count) { return engine_() % count; }

  template <class T>
  T& one_of(std::vector<T>& list) {
    return list[below(list.size())];
  }
  std::string word(std::vector<std::string> words) { return one_of(words); }

  template <class T, class Change>
  void change_one_of(std::vector<T>& list, const Change& change) {
    if (!list.empty()) change(*one_of(list));
  }

  template <std::integral T>
  void change(T& number) {
    const auto old = static_cast<uint64_t>(number);
    std::vector<uint64_t> choices = {old + 1,
                                     old - 1,
                                     -old,
                                     below(4),
                                     below(40),
                                     old + below(9) - 4,
                                     (uint64_t{1} << below(64)) - below(2)};
    number = static_cast<T>(one_of(choices));
  }

  template <class T>
  void change(std::vector<T>& list) {
    const size_t how = below(8);
    if (list.empty() || how == 0) return list.push_back(below(4));
    if (how == 1) return list.pop_back();
    if (how == 2) return std::swap(one_of(list), one_of(list));
    change(one_of(list));
  }

  std::string dtype() { return std::string(name_of(static_cast<DType>(below(kDTypeCount)))); }

  template <class Table>
  void change_type(Table& table) {
    if (below(2) == 0) return change(table.shape);
    table.dtype = dtype();
  }

  void change_size(schema::SizeT& size) {
    if (below(2) == 0) return change(size.value);
    size.op = word({"constant", "symbol", "add", "multiply", "floor_div", "mod", "min", "max"});
    size.left = below(program_.sizes.size());
    size.right = below(program_.sizes.size());
  }

  /// Fields that the node does not have are mostly passed over.
  void change_node(schema::NodeT& node) {
    for (bool is_read = false; !is_read && below(32) != 0;) {
      const auto change_list = [&](auto& list) {
        is_read = !list.empty();
        if (is_read) change(list);
      };
      const auto change_word = [&](std::string& text, std::string_view to) {
        is_read = !text.empty();
        text = to;
      };
      switch (below(12)) {
        case 0:
          change_word(
              node.primitive,
              name_of(static_cast<ir::Primitive>(below(static_cast<int>(ir::Primitive::Tiled)))));
          break;
        case 1:
          change_word(node.opcode, stored::word_for(static_cast<Opcode>(below(kOpcodeCount))));
          break;
        case 2: change_word(node.combiner, word({"sum", "prod", "min", "max", "replace"})); break;
        case 3: change_word(node.dtype, dtype()); break;
        case 4: change_list(node.inputs); break;
        case 5: change_list(node.axes); break;
        case 6: change_list(node.shape); break;
        case 7: change_list(node.starts); break;
        case 8: change_list(below(2) == 0 ? node.steps : node.axes); break;
        case 9:
          if (!node.window) break;
          change_list(below(3) == 0   ? node.window->sizes
                      : below(2) == 0 ? node.window->strides
                                      : node.window->dilations);
          break;
        case 10:
          if (!node.loop) break;
          is_read = true;
          below(3) == 0 ? change(node.loop->extends)
                        : change(below(2) == 0 ? node.loop->state : node.loop->sequences);
          break;
        default:
          if (!node.callee || node.callee->settings.empty()) break;
          is_read = true;
          node.callee->settings[below(node.callee->settings.size())] = "-019 "[below(5)];
      }
    }
  }

  schema::ProgramT& program_;
  std::mt19937_64 engine_;
};

}  // namespace
}  // namespace plait::testing

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using plait::testing::FileParts;
  auto parts = seed % 4 == 0 ? std::nullopt : FileParts::of({reinterpret_cast<char*>(data), size});
  if (!parts) return LLVMFuzzerMutate(data, size, most);
  plait::testing::Mutator(parts->program, seed).change_one();
  const std::string bytes = parts->joined();
  if (bytes.size() > most) return 0;
  std::memcpy(data, bytes.data(), bytes.size());
  return bytes.size();
}
