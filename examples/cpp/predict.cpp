// Runs an exported model on rows of numbers: predict model.plait < rows.txt
#include <plait/plait.h>

#include <iostream>
#include <iterator>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: predict model.plait < rows.txt");
  const plait::LoadedFunction model = plait::load(argv[1]);

  const std::vector<float> numbers(std::istream_iterator<float>(std::cin), {});
  if (!std::cin.eof()) throw std::runtime_error("predict: the input must be numbers and spaces.");
  const plait::Tensor flat = plait::Tensor::from(numbers, {std::ssize(numbers)});
  // The file tells the shape of a row. The first size is free.
  plait::Shape shape;
  for (const auto& size : model.arguments().at(0).spec.shape) shape.emplace_back(size.value_or(-1));

  std::cout.precision(9);
  for (const plait::Tensor& row : plait::unstack(model({plait::reshape(flat, shape)}).at(0))) {
    for (const float value : row.to_vector<float>()) std::cout << value << ' ';
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
