#include "encode/parquet/column_writer.h"

#include <bit>

#include "core/hot_loop.h"
#include "encode/parquet/thrift.h"
#include "values/decimal.h"

namespace bqhaul::parquet_file {
namespace {

// Among this many values drawn from n, about kTrialValues^2 / 2n repeat. So fewer than
// kTrialRepeats means some 8,000 distinct values or more, too many for a dictionary to pay.
constexpr std::size_t kTrialValues = 512;
constexpr std::size_t kTrialRepeats = 16;

template <typename T>
BQHAUL_HOT_LOOP void PackBits(std::span<const T> values, int width, Bytes& out) {
  const std::size_t size = (values.size() + 7) / 8 * width;
  char* at = out.Extend(size);
  char* const end = at + size;
  std::size_t i = 0;
  if (sizeof(T) == 1 && width == 1) {
    for (std::uint64_t eight = 0; i + 8 <= values.size(); i += 8) {
      std::memcpy(&eight, &values[i], sizeof eight);
      *at++ = static_cast<char>(eight * 0x0102'0408'1020'4080 >> 56);
    }
  }
  std::uint64_t bits = 0;
  for (int count = 0; i < values.size(); ++i) {
    bits |= static_cast<std::uint64_t>(values[i]) << count;
    count += width;
    std::memcpy(at, &bits, sizeof bits);
    at += count >> 3;
    bits >>= count & ~7;
    count &= 7;
  }
  std::memset(at, 0, end - at);
  std::memcpy(at, &bits, sizeof bits);
}

// Parquet's hybrid encoding, as one run. The codec finds shorter runs faster than we would.
template <typename T>
void AppendHybrid(std::span<const T> values, int width, Bytes& out) {
  if (values.empty()) return;
  if (std::memcmp(values.data(), values.data() + 1, values.size_bytes() - sizeof(T)) == 0) {
    AppendVarint(values.size() << 1, out);
    std::memcpy(out.Extend((width + 7) / 8), values.data(), sizeof(T));
  } else {
    AppendVarint((values.size() + 7) / 8 << 1 | 1, out);
    PackBits(values, width, out);
  }
}

void AppendLevels(std::span<const std::uint8_t> levels, unsigned max_level, Bytes& out) {
  if (max_level == 0) return;
  const std::size_t start = out.size();
  std::uint32_t size = 0;
  out.Extend(sizeof size);
  AppendHybrid(levels, static_cast<int>(std::bit_width(max_level)), out);
  size = static_cast<std::uint32_t>(out.size() - start - sizeof size);
  std::memcpy(&out[start], &size, sizeof size);
}

// Each word is written, and kept only if it is valid: there is no branch to mispredict.
template <typename T>
void AppendWords(const Column& column, Bytes& out) {
  const std::size_t count = column.slots();
  const std::uint8_t* valid = column.valid.data();
  const std::int64_t* words = column.words.data();
  char* at = out.Room(count * sizeof(T));
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = static_cast<T>(words[i]);
    std::memcpy(at, &value, sizeof value);
    at += valid[i] * sizeof value;
  }
  out.SetEnd(at);
}

std::size_t WidthOf(Type type) {
  const Physical physical = PhysicalOf(type);
  if (physical == kFixedBytes) return DecimalLayoutOf(type).bytes;
  return physical == kByteArray ? 0 : physical == kBoolean ? 1 : physical == kInt32 ? 4 : 8;
}

}  // namespace

ColumnWriter::ColumnWriter(const Leaf& leaf, std::size_t page_size, PageRoom& room)
    : leaf_(leaf),
      physical_(PhysicalOf(leaf.type)),
      width_(WidthOf(leaf.type)),
      page_size_(page_size),
      headroom_(page_size / 32),
      room_(room),
      indexing_(physical_ != kBoolean) {
  plain_.Resize(headroom_);
}

void ColumnWriter::Add(std::span<const std::uint8_t> definitions,
                       std::span<const std::uint8_t> repetitions, const Column& column) {
  definitions_.Append(definitions.data(), definitions.size());
  repetitions_.Append(repetitions.data(), repetitions.size());
  AddPlain(column);
  if (indexing_ && !PlainValues().empty()) Index();
  if (PlainValues().size() + indices_.size() + definitions_.size() / 4 >= page_size_) EndPage();
}

void ColumnWriter::AddPlain(const Column& column) {
  if (physical_ == kByteArray) {
    plain_.Append(column.text.view());
  } else if (physical_ == kBoolean) {
    AppendWords<std::uint8_t>(column, plain_);
  } else if (physical_ == kInt32) {
    AppendWords<std::int32_t>(column, plain_);
  } else if (physical_ != kFixedBytes) {
    AppendWords<std::int64_t>(column, plain_);
  } else {
    for (std::size_t slot = 0; slot < column.slots(); ++slot) {
      if (column.IsNull(slot)) continue;
      const std::span<char> value(plain_.Extend(width_), width_);
      DecimalToBinary(column.Text(slot), DecimalLayoutOf(leaf_.type).scale, value);
      std::ranges::reverse(value);
    }
  }
}

// Moves the values from `plain_` to `indices_`, as long as a dictionary is worth having.
void ColumnWriter::Index() {
  if (indexed_ == 0) dictionary_.Clear();
  const std::size_t before = indices_.size();
  const std::size_t taken = dictionary_.Encode(PlainValues(), width_, indices_);
  indexed_ += indices_.size() - before;
  const std::string_view rest = PlainValues().substr(taken);
  const bool full = !rest.empty();
  std::memmove(&plain_[headroom_], rest.data(), rest.size());
  plain_.Resize(plain_.size() - taken);
  const std::size_t repeats = indexed_ - dictionary_.size();
  distinct_ = indexed_ >= kTrialValues && repeats * kTrialValues < indexed_ * kTrialRepeats;
  if (full || distinct_) LeaveDictionary();
}

// The open page, and all later ones, become PLAIN. Those already written keep their dictionary.
void ColumnWriter::LeaveDictionary() {
  indexing_ = false;
  Bytes& values = room_.body;
  values.Clear();
  for (const std::uint16_t index : indices_) values.Append(dictionary_.Entry(index));
  values.Append(PlainValues());
  plain_.Resize(headroom_);
  plain_.Append(values.view());
  indexed_ -= indices_.size();
  indices_.Clear();
}

void ColumnWriter::EndPage() {
  if (definitions_.empty()) return;
  Bytes& body = room_.body;
  body.Clear();
  AppendLevels(repetitions_, leaf_.max_repetition, body);
  AppendLevels(definitions_, leaf_.max_definition, body);
  std::string_view page;
  if (!indices_.empty()) {
    const int width = std::max(1, static_cast<int>(std::bit_width(dictionary_.size() - 1)));
    body.Add(static_cast<char>(width));
    AppendHybrid<std::uint16_t>(indices_, width, body);
  } else if (physical_ == kBoolean) {
    PackBits<char>(PlainValues(), 1, body);
  } else if (body.size() > headroom_) {
    body.Append(PlainValues());
  } else {
    page = plain_.view().substr(headroom_ - body.size());
    std::ranges::copy(body, &plain_[headroom_ - body.size()]);
  }
  if (page.empty()) page = body.view();
  const std::string_view compressed =
      distinct_ ? room_.codec.CompressDistinct(
                      page, page.substr(page.size() - PlainValues().size()), width_)
                : room_.codec.Compress(page);
  WritePage(page, compressed, false, pages_);
  extent_.values += std::ssize(definitions_);
  definitions_.Clear();
  repetitions_.Clear();
  indices_.Clear();
  plain_.Resize(headroom_);
}

void ColumnWriter::WritePage(std::string_view body, std::string_view compressed, bool dictionary,
                             Bytes& out) {
  const std::size_t start = out.size();
  ThriftWriter header(out);
  header.I32(1, dictionary ? 2 : 0).I32(2, std::ssize(body)).I32(3, std::ssize(compressed));
  if (dictionary) {
    header.Struct(7).I32(1, std::ssize(dictionary_)).I32(2, kPlain);
  } else {
    header.Struct(5).I32(1, std::ssize(definitions_));
    header.I32(2, indices_.empty() ? kPlain : kRleDictionary).I32(3, kRle).I32(4, kRle);
  }
  header.End().End();
  extent_.uncompressed_size += static_cast<std::int64_t>(out.size() - start + body.size());
  out.Append(compressed);
}

std::size_t ColumnWriter::Finish() {
  EndPage();
  if (indexed_ > 0) {
    WritePage(dictionary_.bytes(), room_.codec.Compress(dictionary_.bytes()), true,
              dictionary_page_);
  }
  extent_.dictionary_size = std::ssize(dictionary_page_);
  extent_.size = extent_.dictionary_size + std::ssize(pages_);
  return extent_.size;
}

ColumnExtent ColumnWriter::TakeInto(Bytes& out) {
  out.Append(dictionary_page_.view());
  out.Append(pages_.view());
  dictionary_page_.Clear();
  pages_.Clear();
  // Nothing carries over, so a chunk's bytes do not depend on which thread had which before.
  indexing_ = physical_ != kBoolean;
  distinct_ = false;
  indexed_ = 0;
  return std::exchange(extent_, {});
}

}  // namespace bqhaul::parquet_file
