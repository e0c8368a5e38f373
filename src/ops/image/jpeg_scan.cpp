#include "ops/image/jpeg_scan.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

// It needs <cstdio> first.
#include <jpeglib.h>

// It needs <jpeglib.h> first, and not every system has it.
#ifdef PLAIT_HAS_JPEG_MODULES
#include <jpegint.h>
#endif

namespace plait::image {
namespace {

constexpr int kLastCoefficient = DCTSIZE2 - 1;
// The steps that are no steps. Any other is 16 at most.
constexpr uint8_t kEndOfBlock = 128, kInvalid = 64;

/// Where each coefficient goes: to and fro along the diagonals.
constexpr auto kZigzag = [] {
  std::array<uint8_t, DCTSIZE2> places{};
  for (int diagonal = 0, next = 0; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i, column = diagonal - row;
      if (row < DCTSIZE && column < DCTSIZE) places[next++] = row * DCTSIZE + column;
    }
  }
  return places;
}();

}  // namespace

/// The bits that follow, from the highest. After `refill` there are enough for two symbols.
struct JpegScan::Bits {
  const uint8_t* next;
  uint64_t stream = 0;
  unsigned count = 0;

  void refill() {
    uint64_t word = 0;
    std::memcpy(&word, next, sizeof(word));
    stream |= __builtin_bswap64(word) >> count;
    next += (63 - count) / 8;
    count |= 56U;
  }

  void drop(unsigned bits) {
    stream <<= bits;
    count -= bits;
  }

  Symbol take(const Table& table) {
    Symbol symbol = table.symbols[stream >> (64U - kLookedAt)];
    if (symbol.bits == 0) [[unlikely]] {
      symbol = table.long_symbol(stream);
    }
    drop(symbol.bits);
    return symbol;
  }
};

JpegScan::Symbol JpegScan::Table::meaning(int length, uint8_t byte, uint64_t stream) const {
  constexpr int kWidestValue = 11;
  const int zeros = is_dc ? 0 : byte / 16, width = is_dc ? byte : byte % 16;
  if (width > kWidestValue) return {1, kInvalid};
  const bool is_end = !is_dc && width == 0 && zeros != 15;
  const auto raw = static_cast<int>((stream << length) >> 1U >> (63 - width));
  // The lower half of each width's values are the negative ones.
  const int value = 2 * raw < (1 << width) ? raw - (1 << width) + 1 : raw;
  return {static_cast<uint8_t>(length + width),
          static_cast<uint8_t>(is_end ? kEndOfBlock : zeros + 1), static_cast<int16_t>(value)};
}

JpegScan::Symbol JpegScan::Table::long_symbol(uint64_t stream) const {
  const Symbol known = symbols[stream >> (64U - kLookedAt)];
  if (known.step != 0) return meaning(known.step, known.value, stream);
  for (int length = kLookedAt + 1; length <= kLongestCode; ++length) {
    const auto code = static_cast<int32_t>(stream >> (64 - length));
    if (code < ends[length]) return meaning(length, bytes[code + offsets[length]], stream);
  }
  return {1, kInvalid};
}

/// The library has checked that `counts`, by length, are those of a prefix code of 256 at most.
void JpegScan::Table::fill() {
  symbols = {};
  for (int length = 1, code = 0, place = 0; length <= kLongestCode; ++length, code *= 2) {
    offsets[length] = place - code;
    for (ends[length] = code + counts[length]; code < ends[length]; ++code, ++place) {
      if (length > kLookedAt) continue;
      const int spare = kLookedAt - length;
      for (uint64_t index = code << spare; index < (code + 1U) << spare;) {
        Symbol symbol = meaning(length, bytes[place], index << (64U - kLookedAt));
        const int used = symbol.bits > kLookedAt ? length : std::max<int>(symbol.bits, length);
        if (symbol.bits > kLookedAt) symbol = {0, static_cast<uint8_t>(length), bytes[place]};
        std::fill_n(&symbols.at(index), 1U << (kLookedAt - used), symbol);
        index += 1U << (kLookedAt - used);
      }
    }
  }
}

bool JpegScan::unstuff(const uint8_t* first, const uint8_t* end) {
  // The position is checked after each unit, which takes less than this.
  constexpr size_t kMargin = size_t{D_MAX_BLOCKS_IN_MCU} * DCTSIZE2 * 4 + 32;
  bytes_.reserve(end - first + kMargin);
  for (bool is_over = false; !is_over;) {
    const auto* mark = static_cast<const uint8_t*>(std::memchr(first, 0xFF, end - first));
    if (mark == nullptr || mark + 1 == end) return false;
    const bool is_data = mark[1] == 0;
    bytes_.insert(bytes_.end(), first, is_data ? mark + 1 : mark);
    is_over = !is_data && mark[1] != JPEG_RST0 + ends_.size() % 8;
    if (is_over && mark[1] != JPEG_EOI) return false;
    if (!is_data) ends_.push_back(std::ssize(bytes_));
    first = mark + 2;
  }
  bytes_.resize(bytes_.size() + kMargin);
  return true;
}

bool JpegScan::read_unit(const jpeg_decompress_struct& info, const JBLOCKROW* blocks) {
  if (info.restart_interval != 0 && units_in_interval_++ == info.restart_interval) {
    if ((position_ + 7) / 8 != ends_[interval_] || interval_ + 1 == ends_.size()) return false;
    position_ = 8 * ends_[interval_++];
    units_in_interval_ = 1;
    last_dc_ = {};
  }
  Bits bits{&bytes_[position_ / 8]};
  bits.refill();
  bits.drop(position_ % 8);
  for (int i = 0; i < info.blocks_in_MCU; ++i) {
    const int component = info.MCU_membership[i];
    const Table& ac = *ac_[info.cur_comp_info[component]->ac_tbl_no];
    JCOEF* block = *blocks[i];
    bits.refill();
    const Symbol change = bits.take(*dc_[info.cur_comp_info[component]->dc_tbl_no]);
    if (change.step == kInvalid) return false;
    block[0] = static_cast<JCOEF>(last_dc_[component] += change.value);
    unsigned place = 0;
    const auto take_coefficient = [&] {
      const Symbol symbol = bits.take(ac);
      place += symbol.step;
      if (place <= kLastCoefficient) block[kZigzag[place]] = symbol.value;
      return place < kLastCoefficient;
    };
    while (take_coefficient() && (bits.refill(), take_coefficient())) {
    }
    if (place > kLastCoefficient && place < kEndOfBlock) return false;
  }
  position_ = 8 * (bits.next - bytes_.data()) - bits.count;
  return position_ <= 8 * ends_[interval_];
}

std::unique_ptr<JpegScan> JpegScan::install([[maybe_unused]] jpeg_decompress_struct& info) {
#ifdef PLAIT_HAS_JPEG_MODULES
  // In a shorter scan, filling the tables takes longer than they save.
  constexpr size_t kLeastBytes = 1U << 13U;
  const jpeg_source_mgr& source = *info.src;
  if (info.arith_code != 0 || jpeg_has_multiple_scans(&info) != 0 || info.data_precision != 8 ||
      info.Ss != 0 || info.Se != kLastCoefficient || source.bytes_in_buffer < kLeastBytes) {
    return nullptr;
  }
  auto scan = std::make_unique<JpegScan>();
  if (!scan->unstuff(source.next_input_byte, source.next_input_byte + source.bytes_in_buffer)) {
    return nullptr;
  }
  const auto table_for = [](int number, const JHUFF_TBL& given, bool is_dc) -> const Table* {
    // The files of one encoder mostly have the same tables.
    thread_local std::array<std::unique_ptr<Table>, size_t{2} * NUM_HUFF_TBLS> last;
    std::unique_ptr<Table>& table = last.at(2 * number + (is_dc ? 1 : 0));
    if (!table || !std::ranges::equal(table->counts, given.bits) ||
        !std::ranges::equal(table->bytes, given.huffval)) {
      if (!table) table = std::make_unique<Table>();
      std::ranges::copy(given.bits, table->counts.begin());
      std::ranges::copy(given.huffval, table->bytes.begin());
      table->is_dc = is_dc;
      table->fill();
    }
    return table.get();
  };
  for (int i = 0; i < info.comps_in_scan; ++i) {
    const int dc = info.cur_comp_info[i]->dc_tbl_no, ac = info.cur_comp_info[i]->ac_tbl_no;
    scan->dc_.at(dc) = table_for(dc, *info.dc_huff_tbl_ptrs[dc], true);
    scan->ac_.at(ac) = table_for(ac, *info.ac_huff_tbl_ptrs[ac], false);
  }
  info.client_data = scan.get();
  info.entropy->decode_mcu = [](j_decompress_ptr own, JBLOCKROW* blocks) -> boolean {
    return static_cast<JpegScan*>(own->client_data)->read_unit(*own, blocks) ? TRUE : FALSE;
  };
  return scan;
#else
  return nullptr;
#endif
}

}  // namespace plait::image
