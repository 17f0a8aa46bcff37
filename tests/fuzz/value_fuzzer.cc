// Reads any bytes as a value of every type. What is accepted must read back from its own text.
#include <cstdint>
#include <cstdlib>

#include "values/format.h"
#include "values/interval.h"
#include "values/plain_twin.h"

namespace bqhaul {
namespace {

void Demand(bool holds) {
  if (!holds) std::abort();
}

void ReadAsValue(std::string_view text) {
  for (int number = 0; IsWord(static_cast<Type>(number)); ++number) {
    const auto type = static_cast<Type>(number);
    Demand(text.empty() || ComparePlainWithGeneral(type, text).agrees);
    if (const auto word = ParseWord(type, text))
      Demand(ParseWord(type, FormatWord(type, *word)) == word);
  }
  if (const auto decimal = ParseDecimal(Type::kBigNumeric, text))
    Demand(ParseDecimal(Type::kBigNumeric, *decimal) == decimal);
  if (const auto interval = ParseInterval(text))
    Demand(ParseInterval(FormatInterval(*interval)) == interval);
  if (const auto range = ParseRange(Type::kTimestamp, text))
    Demand(ParseRange(Type::kTimestamp, *range) == range);
  ProfileValue(CellKind::kBare, text, {.formats = {"%d %b %y %I:%M %p %z", "%s", "%Y%m%d"}});
}

}  // namespace
}  // namespace bqhaul

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  bqhaul::ReadAsValue({reinterpret_cast<const char*>(data), size});
  return 0;
}
