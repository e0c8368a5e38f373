// An element of the patches lies in the image at its position's offset plus its tap's, so the
// product's micro-kernel reads it there through two tables.
#include "backends/cpu/kernels/convolve.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "backends/cpu/kernels/product_blocks.h"
#include "core/allocator.h"
#include "core/machine.h"

namespace plait::cpu {
namespace {

/// The offsets of a grid's points, in row-major order.
std::vector<int64_t> grid_offsets(const Ints& sizes, const Ints& steps, int64_t first) {
  std::vector<int64_t> offsets(product(sizes), first);
  if (offsets.empty()) return offsets;
  int64_t done = 1;
  for (int axis = sizes.size() - 1; axis >= 0; done *= sizes[axis--]) {
    for (int64_t i = done; i < done * sizes[axis]; ++i)
      offsets[i] = offsets[i - done] + steps[axis];
  }
  return offsets;
}

/// An image as the matrix of its patches. It is read where it lies, or from a padded copy.
class Patches {
 public:
  Patches(const Layout& image, const Sliding& sliding, int workers) : read_(image) {
    const auto& [taps, strides, dilations] = sliding.window;
    Ints padded = image.sizes;
    Ints leads = Ints::filled(image.rank(), 0);
    for (int i = 0; i < taps.size(); ++i) {
      const int64_t reach = (sliding.positions[i] - 1) * strides[i] + (taps[i] - 1) * dilations[i];
      leads[i + 1] = std::max<int64_t>(sliding.before[i], 0);
      padded[i + 1] = leads[i + 1] + std::max(image.sizes[i + 1], reach + 1 - sliding.before[i]);
    }
    if (padded != image.sizes) plan_copy(image, padded, leads, workers);

    Ints positions = {image.sizes[0]};
    Ints position_steps = {read_.strides[0]};
    Ints places = taps;
    Ints place_steps;
    int64_t first = 0;
    for (int i = 0; i < taps.size(); ++i) {
      positions.push_back(sliding.positions[i]);
      position_steps.push_back(strides[i] * read_.strides[i + 1]);
      place_steps.push_back(dilations[i] * read_.strides[i + 1]);
      first += (leads[i + 1] - sliding.before[i]) * read_.strides[i + 1];
    }
    places.push_back(image.sizes.back());
    place_steps.push_back(read_.strides.back());
    positions_ = grid_offsets(positions, position_steps, first);
    places_ = grid_offsets(places, place_steps, 0);
  }

  /// Valid while this lives.
  Matrix matrix() const {
    return {std::ssize(positions_), std::ssize(places_), 0, 0, positions_.data(), places_.data()};
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Gives the memory that the matrix lies in.
  std::byte* provide(std::byte* image, std::byte* scratch) const {
    if (!inside_) return image;
    alignas(double) std::array<std::byte, sizeof(double)> zero{};
    for (const Copy& border : borders_) border.run(zero.data(), scratch);
    inside_->run(image, scratch);
    return scratch;
  }

 private:
  struct Copy {
    Kernel kernel;
    int64_t offset;

    void run(std::byte* from, std::byte* padded) const {
      kernel.run(std::array{from, padded + offset}.data(), nullptr);
    }
  };

  void plan_copy(const Layout& image, Ints padded, const Ints& leads, int workers) {
    const int64_t bytes = size_of(image.dtype);
    // Pixels that are a multiple of this apart would fall in a few of the first cache's sets.
    constexpr int64_t kCrowdingBytes = 512;
    if (padded.back() * bytes % kCrowdingBytes == 0) padded.back() += kAlignment / bytes;
    read_ = Layout::contiguous(image.dtype, padded);
    scratch_bytes_ = round_up(read_.bytes(), kAlignment);
    read_.sizes.back() = image.sizes.back();

    // Each axis in turn has its two borders cleared, and is narrowed to what lies between them.
    Layout rest = read_;
    int64_t corner = 0;
    for (int axis = 1; axis + 1 < image.rank(); ++axis) {
      const int64_t step = read_.strides[axis] * bytes;
      const Range inside{leads[axis], leads[axis] + image.sizes[axis]};
      for (const Range border : {Range{0, inside.begin}, Range{inside.end, padded[axis]}}) {
        if ((rest.sizes[axis] = border.size()) == 0) continue;
        const Layout zeros{image.dtype, rest.sizes, Ints::filled(image.rank(), 0)};
        borders_.push_back({prepare_copy(zeros, rest, 1), corner + border.begin * step});
      }
      rest.sizes[axis] = inside.size();
      corner += inside.begin * step;
    }
    inside_ = {prepare_copy(image, rest, workers), corner};
  }

  Layout read_;
  int64_t scratch_bytes_ = 0;
  std::vector<Copy> borders_;
  std::optional<Copy> inside_;
  std::vector<int64_t> positions_;
  std::vector<int64_t> places_;
};

/// Runs `product` with the memory of the patches in place of its first operand, the image.
Kernel on_patches(const std::shared_ptr<const Patches>& patches, const Kernel& product,
                  Epilogue epilogue) {
  const auto run = [=](Operands operands, std::byte* scratch) {
    std::array<std::byte*, kMostProductOperands> list;
    std::copy_n(operands, epilogue.input_count() + 1, list.begin());
    list[0] = patches->provide(list[0], scratch);
    product.run(list.data(), scratch + patches->scratch_bytes());
  };
  return {run, patches->scratch_bytes() + product.scratch_bytes};
}

}  // namespace

Kernel prepare_convolve(const Layout& image, const Sliding& sliding, int64_t n, bool is_packed,
                        Epilogue epilogue, int workers, const BlockChain& chain) {
  const auto patches = std::make_shared<const Patches>(image, sliding, workers);
  const Matrix a = patches->matrix();
  const Matrix b{a.columns, n, n, 1};
  return on_patches(
      patches, prepare_blocked(a, b, is_packed, image.dtype, epilogue, workers, chain), epilogue);
}

Kernel prepare_convolve_filter(const Layout& image, const Sliding& sliding, const Layout& values,
                               Epilogue epilogue, int workers) {
  const auto patches = std::make_shared<const Patches>(image, sliding, workers);
  const Matrix a = patches->matrix().transposed();
  const Matrix b = Matrix::last_axes(values);
  return on_patches(patches, prepare_blocked(a, b, false, image.dtype, epilogue, workers),
                    epilogue);
}

Kernel prepare_convolve_back(const Layout& values, const Sliding& sliding, int workers) {
  const int64_t bytes = size_of(values.dtype);
  const int64_t image_bytes = product(sliding.image) * bytes;
  const int64_t n = product(sliding.window.sizes) * sliding.image.back();
  if (values.sizes[0] == 0 || n == 0) {
    return {[=](Operands operands, std::byte*) {
      std::fill_n(operands[2], image_bytes, std::byte{0});
    }};
  }
  // A band of lines is folded while its patches are in cache, but must repay reading the weights.
  const int64_t length = sliding.positions.back();
  const int64_t lines = values.sizes[0] / length;
  const int64_t rows = std::max(cache_bytes() / 4 / (n * bytes), 4 * workers * kMatmulRowStep);
  const int64_t band = divide_up(lines, divide_up(lines, divide_up(rows, length)));
  const auto product_of = [&](int64_t count) {
    const Layout some{values.dtype, {count * length, values.sizes[1]}, values.strides};
    return prepare_packed_matmul(some, n, {}, workers);
  };
  const Kernel whole = product_of(band);
  const Kernel last = lines % band == 0 ? whole : product_of(lines % band);
  const int64_t band_bytes = round_up(band * length * n * bytes, kAlignment);
  const int64_t line_step = length * values.strides[0] * bytes;
  const auto run = [=, fold = prepare_line_folder(values.dtype, sliding)](Operands operands,
                                                                          std::byte* scratch) {
    std::fill_n(operands[2], image_bytes, std::byte{0});
    for (int64_t first = 0; first < lines; first += band) {
      const Range some{first, std::min(first + band, lines)};
      const std::array list = {operands[0] + first * line_step, operands[1], scratch};
      (some.size() == band ? whole : last).run(list.data(), scratch + band_bytes);
      fold(scratch, some, operands[2]);
    }
  };
  return {run, band_bytes + std::max(whole.scratch_bytes, last.scratch_bytes)};
}

}  // namespace plait::cpu
