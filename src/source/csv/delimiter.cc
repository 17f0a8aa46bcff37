#include <map>
#include <tuple>

#include "core/text.h"
#include "source/csv/layout.h"
#include "source/csv/tokenizer.h"
#include "values/number.h"

namespace bqhaul {
namespace {

constexpr std::size_t kMostRecords = 200;

// How well one delimiter explains a sample.
struct Trial {
  std::size_t records = 0;
  std::size_t split = 0;
  std::size_t alike = 0;  // Records of the commonest width above one.
  std::size_t width = 0;
  std::size_t stray_quotes = 0;
  std::size_t numbers = 0;  // Split records that are also one number as they stand: "1,5".
  bool first_is_split = false;
  bool only_between_digits = true;
};

bool IsNumber(std::string_view text) {
  Number number;
  return ScanNumber(Trim(text), Separator::kComma, number) ||
         ScanNumber(Trim(text), Separator::kPoint, number);
}

Trial Try(std::string_view text, const CsvDialect& dialect, std::int64_t skipped_rows) {
  Trial trial;
  CsvTokenizer tokenizer(dialect);
  std::map<std::size_t, std::size_t> widths;
  while (!text.empty() && trial.records < kMostRecords) {
    tokenizer.Take(text, 4 << 10);
    for (const CsvTokenizer::Record& record : tokenizer.records()) {
      if (skipped_rows-- > 0 || tokenizer.IsBlank(record) || trial.records == kMostRecords)
        continue;
      if (trial.records++ == 0) trial.first_is_split = record.fields > 1;
      if (record.fields == 1) continue;
      ++trial.split;
      if (++widths[record.fields] >= trial.alike) {
        trial.alike = widths[record.fields];
        trial.width = record.fields;
      }
      trial.numbers += IsNumber(tokenizer.Text(record));
      for (std::size_t i = 0; i < record.fields; ++i) {
        const std::string_view field = tokenizer.Field(record, i);
        const bool quoted_at_one_end =
            !field.empty() && (field.front() == dialect.quote) != (field.back() == dialect.quote);
        trial.stray_quotes += quoted_at_one_end;
        if (field.empty() || (i > 0 && !IsDigit(field.front())) ||
            (i + 1 < record.fields && !IsDigit(field.back()))) {
          trial.only_between_digits = false;
        }
      }
    }
  }
  return trial;
}

}  // namespace

std::string DetectDelimiter(std::string_view text, CsvDialect dialect, bool tabs_expected,
                            std::int64_t skipped_rows) {
  std::string best = "\n";
  std::tuple<std::size_t, bool, std::int64_t, bool, std::size_t> best_rank;
  // Among equals the first wins: commas are the likeliest to be mere text.
  for (const char candidate : {'\t', ';', '|', ','}) {
    if (text.find(candidate) == std::string_view::npos) continue;
    dialect.delimiter = candidate;
    const Trial trial = Try(text, dialect, skipped_rows);
    if (trial.split * 2 <= trial.records) continue;
    // A header with no comma over numbers with one: "amount", "1,5", "2,25".
    if (candidate == ',' && !trial.first_is_split && trial.numbers == trial.split) continue;
    const std::tuple rank(trial.alike, candidate == '\t' && tabs_expected,
                          -static_cast<std::int64_t>(trial.stray_quotes),
                          candidate != ',' || !trial.only_between_digits, trial.width);
    if (rank > best_rank) {
      best_rank = rank;
      best = candidate;
    }
  }
  return best;
}

}  // namespace bqhaul
