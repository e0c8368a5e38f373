// What Python cannot test: the C++ interface, and files that are wrong behind a right checksum.
#include <unistd.h>

#include <fstream>
#include <thread>

#include "export/file_parts.h"
#include "support.h"

namespace plait::testing {
namespace {

class Export : public ::testing::Test {
 protected:
  ~Export() override { ::unlink(path_.c_str()); }

  using Change = std::function<void(schema::ProgramT&)>;

  /// What loading says of the exported file, after `change`.
  std::string refusal(const Change& change) const {
    std::ifstream in(path_, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(in), {});
    FileParts parts = FileParts::of(bytes).value_or(FileParts{});
    change(parts.program);
    std::ofstream(path_, std::ios::binary) << parts.joined();
    std::string message = message_of<ValueError>([&] { load(path_); });
    std::ofstream(path_, std::ios::binary) << bytes;
    return message;
  }

  std::string refusal(const std::string& primitive, void (*change)(schema::NodeT&)) const {
    return refusal([&](schema::ProgramT& program) {
      for (const auto& graph : program.graphs) {
        for (const auto& node : graph->nodes) {
          if (node->primitive == primitive) change(*node);
        }
      }
    });
  }

  const std::string path_ = ::testing::TempDir() + std::to_string(::getpid()) + ".plait";
  const TensorSpec rows_{{std::nullopt, 4}};
  Random random_{0};
};

TEST_F(Export, ALoadedTrainingStepTrainsAsTheOriginalDoes) {
  const nn::Keys keys(1);
  const nn::Layer model = nn::sequential({nn::dense(keys, 4, 8, relu), nn::batch_norm(8),
                                          nn::dropout(keys, 0.3), nn::dense(keys, 8, 4)});
  const nn::Optimizer optimizer = nn::adam(model.trainable_variables());
  const Function step([&](const Tensors& in) -> Tensors {
    return {optimizer.minimize(
        [&] { return nn::mean_squared_error(in[1], model(in[0], nn::Mode::Training)); })};
  });
  export_function(step, path_, {rows_, rows_}, {.argument_names = {"x"}, .result_names = {"loss"}});
  const LoadedFunction loaded = load(path_);
  EXPECT_EQ(loaded.arguments()[0].name + " " + loaded.arguments()[1].name, "x input_1");
  EXPECT_EQ(loaded.results()[0].name, "loss");
  for (const int64_t rows : {7, 2, 300, 7}) {
    const Tensors batch = {random_.uniform({rows, 4}), random_.uniform({rows, 4})};
    EXPECT_TRUE(close(loaded(batch)[0], step(batch)[0]));
  }
  EXPECT_THAT(message_of<ValueError>([&] {
                loaded({zeros({2, 4}), zeros({3, 4})});
              }),
              HasSubstr("batch is 2 and arg1_dim0 is 3"));
}

TEST_F(Export, ThreadsMayCallOneLoadedFunction) {
  const Variable calls(0);
  const auto count = [&](const Tensors& in) {
    calls.assign_add(1);
    return Tensors{in[0] * 2};
  };
  export_function(count, path_, {rows_});
  const LoadedFunction loaded = load(path_);
  loaded({ones({1, 4})});
  {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int rows = 1; rows <= 20; ++rows)
          EXPECT_EQ(sum(loaded({ones({rows, 4})})[0]).item<int>(), 8 * rows);
      });
    }
  }
  EXPECT_EQ(loaded.variables()[0].value().item<int>(), 61);
  EXPECT_EQ(calls.value().item<int>(), 0);
}

TEST_F(Export, AMissingFileIsASystemError) { EXPECT_THROW(load(path_), std::system_error); }

TEST_F(Export, RefusesAttributesThatAKernelCouldNotTake) {
  const auto body = [](const Tensors& in) -> Tensors {
    const Tensor& x = in[0];
    return {transpose(x),
            concatenate({x, x}),
            sum(x, 1),
            argmax(x, 1),
            take(x, arange(2), 1),
            max_pool(expand_dims(x, -1), {2}, {}),
            exp(x),
            cbrt(x),
            slice(x, 1, 1, 2)};
  };
  export_function(body, path_, {rows_});
  using Node = schema::NodeT;
  EXPECT_EQ(refusal("Reduce", [](Node&) {}), "nothing was thrown");
  EXPECT_THAT(refusal("Transpose", [](Node& x) { x.axes = {0, 0}; }), HasSubstr("not an order"));
  EXPECT_THAT(refusal("Concatenate", [](Node& x) { x.axes = {2}; }), HasSubstr("axis is wrong"));
  EXPECT_THAT(refusal("Gather", [](Node& x) { x.axes = {-1}; }), HasSubstr("axis is wrong"));
  EXPECT_THAT(refusal("Reduce", [](Node& x) { x.axes = {5}; }), HasSubstr("not distinct axes"));
  EXPECT_THAT(refusal("Reduce", [](Node& x) { x.combiner = "replace"; }), HasSubstr("combiner"));
  EXPECT_THAT(refusal("ArgReduce", [](Node& x) { x.combiner = "sum"; }), HasSubstr("combiner"));
  EXPECT_THAT(refusal("WindowMax", [](Node& x) { x.window->strides = {0}; }), HasSubstr("window"));
  EXPECT_THAT(refusal("WindowMax", [](Node& x) { x.window = nullptr; }), HasSubstr("no window"));
  EXPECT_THAT(refusal("Slice", [](Node& x) { x.steps = {1}; }), HasSubstr("do not suit"));
  EXPECT_THAT(refusal("Slice", [](Node& x) { x.shape[0] = 999; }), HasSubstr("no size 999"));
  EXPECT_THAT(refusal("Gather", [](Node& x) { x.inputs.pop_back(); }), HasSubstr("1 inputs"));
  EXPECT_THAT(refusal("Reduce", [](Node& x) { x.inputs = {999}; }), HasSubstr("no value 999"));
  EXPECT_THAT(refusal("Reduce", [](Node& x) { x.output_count = 2; }), HasSubstr("outputs"));
  EXPECT_THAT(refusal("Call", [](Node& x) { x.inputs = {0}; }), HasSubstr("does not take"));

  EXPECT_THAT(refusal("Reduce", [](Node& x) { x.primitive = "Pack"; }),
              HasSubstr("the primitive 'Pack', which this plait does not have. Upgrade"));
  EXPECT_THAT(refusal("Elementwise", [](Node& x) { x.opcode = "\x1b[2J"; }),
              HasSubstr("opcode '?[2J'"));
  EXPECT_THAT(refusal("Call", [](Node& x) { x.callee->name = "system"; }),
              HasSubstr("kernel 'system'"));
}

TEST_F(Export, RefusesToPadStringsWithZeros) {
  const auto body = [](const Tensors& in) { return Tensors{slice(in[0], 0, 0, 1)}; };
  export_function(body, path_, {{{2}, DType::String}});
  EXPECT_THAT(refusal("Slice", [](schema::NodeT& x) { x.primitive = "Embed"; }),
              HasSubstr("dtype is wrong"));
}

TEST_F(Export, RefusesLoopsThatDoNotSuitTheirBodies) {
  const auto body = [](const Tensors& in) {
    const auto total = [](const Tensors& x) {
      const auto turn = [](const Tensors& state, const Tensors& row) {
        return ScanResult{{tanh(state[0] + row[0])}, {}};
      };
      return sum(scan(turn, {zeros({4})}, x).state[0]);
    };
    auto [value, results] = value_and_grad(total, in);
    results.push_back(value);
    return results;
  };
  export_function(body, path_, {rows_});
  using Node = schema::NodeT;
  EXPECT_THAT(refusal("Scan", [](Node& x) { x.loop->state = 99; }), HasSubstr("more state"));
  EXPECT_THAT(refusal("Scan", [](Node& x) { x.starts.clear(); }), HasSubstr("length is wrong"));
  EXPECT_THAT(refusal("Scan", [](Node& x) { x.loop->extends = 0; }), HasSubstr("extend"));
  EXPECT_THAT(refusal("Scan", [](Node& x) { x.graphs = {0}; }), HasSubstr("used twice"));
}

TEST_F(Export, RefusesWhatWouldTakeLongToLoad) {
  export_function([](const Tensors& in) { return Tensors{in[0] + 1}; }, path_, {rows_});
  const auto squares = [](schema::ProgramT& program) {
    for (int i = 0; i < 60; ++i) {
      auto size = std::make_unique<schema::SizeT>();
      size->op = "multiply";
      size->left = size->right = i == 0 ? 1 : program.sizes.size() - 1;
      program.sizes.push_back(std::move(size));
    }
  };
  EXPECT_THAT(refusal(squares), HasSubstr("too long a formula"));
  const auto nests = [](schema::ProgramT& program) {
    for (uint32_t i = 0; i < 1000; ++i) {
      auto& graph = *program.graphs.emplace_back(std::make_unique<schema::GraphT>());
      auto& node = *graph.nodes.emplace_back(std::make_unique<schema::NodeT>());
      node.primitive = "Scan";
      node.graphs = {i};
    }
  };
  EXPECT_THAT(refusal(nests), HasSubstr("nest over 64 deep"));
  EXPECT_THAT(refusal([](schema::ProgramT& x) { x.arrays[0]->shape = {int64_t{1} << 40}; }),
              HasSubstr("runs past the end"));
}

TEST_F(Export, AGuardThatAFileLeavesOutIsStillChecked) {
  export_function([](const Tensors& in) { return Tensors{in[0] + in[1]}; }, path_, {rows_, rows_});
  std::ifstream in(path_, std::ios::binary);
  FileParts parts =
      FileParts::of(std::string(std::istreambuf_iterator<char>(in), {})).value_or(FileParts{});
  ASSERT_EQ(parts.program.guards.size(), 1);
  parts.program.guards.clear();
  std::ofstream(path_, std::ios::binary) << parts.joined();
  EXPECT_THAT(message_of<ValueError>([&] {
                load(path_)({ones({9, 4}), ones({2, 4})});
              }),
              HasSubstr("cannot broadcast"));
}

}  // namespace
}  // namespace plait::testing
