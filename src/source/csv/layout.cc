#include "source/csv/layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "source/csv/tokenizer.h"
#include "source/utf8.h"
#include "values/parse.h"
#include "values/profile.h"

namespace bqhaul {
namespace {

using Record = CsvTokenizer::Record;
using Records = std::span<const Record>;

// Rows below the first that are asked about their types, and the most that a title may have.
constexpr std::size_t kRowsToJudgeBy = 100;

// Excel's "sep=;" line: its delimiter, and its length with the line end.
std::pair<std::string, std::size_t> SepLine(std::string_view text) {
  const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
  std::string_view line = text.substr(0, end);
  if (line.size() > 2 && line.starts_with('"') && line.ends_with('"'))
    line = line.substr(1, line.size() - 2);
  if (line.size() < 5 || !EqualsIgnoringCase(line.substr(0, 4), "sep=") ||
      line.find_first_not_of(line[4], 4) != std::string_view::npos) {
    return {};
  }
  return {std::string(1, line[4]),
          std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size())};
}

class LayoutFinder {
 public:
  LayoutFinder(const CsvSample& sample, const InputSpec& spec, const ExpectedColumns& expected,
               Monitor& monitor)
      : sample_(sample), spec_(spec), csv_(spec.csv), expected_(expected), monitor_(monitor) {
    if (spec.decimal_separator)
      rules_.separator = spec.decimal_separator == ',' ? Separator::kComma : Separator::kPoint;
    for (const std::string& format : {spec.date_format, spec.timestamp_format}) {
      if (!format.empty()) rules_.formats.push_back(format);
    }
  }

  std::optional<CsvLayout> Find() {
    const std::int64_t dropped = std::max<std::int64_t>(csv_.skip_leading_rows.value_or(0) - 1, 0);
    std::string_view text = ChooseDialect(dropped);
    tokenizer_.emplace(layout_.dialect).Take(text, text.size());
    all_ = tokenizer_->records();
    if (!sample_.whole_file && tokenizer_->ended_in_quotes()) all_ = all_.first(all_.size() - 1);
    Records rows = all_.subspan(std::min<std::size_t>(dropped, all_.size()));
    const Records below_blanks = SkipBlank(rows);
    if (!sample_.whole_file && below_blanks.size() < 3) return std::nullopt;
    if (below_blanks.empty()) {
      StartAt(below_blanks);
      return layout_;
    }
    if (csv_.skip_leading_rows > 0) {
      // As in BigQuery, this row goes whether or not it is a header.
      const bool header = !tokenizer_->IsBlank(rows[0]) && csv_.header != false &&
                          !csv_.match_by_position &&
                          (csv_.header == true || (!IsTitle(rows) && !ReadsAsData(rows)));
      const Records data = SkipBlank(rows.subspan(1));
      header ? NameByHeader(rows[0]) : NameByPosition(data.empty() ? rows[0] : data[0]);
      StartAt(rows.subspan(1));
    } else if (!csv_.header.value_or(csv_.skip_leading_rows != 0)) {
      NameByPosition(below_blanks[0]);
      StartAt(rows);
    } else {
      FindHeader(below_blanks);
    }
    return layout_;
  }

 private:
  // Returns the text below any "sep=" line.
  std::string_view ChooseDialect(std::int64_t dropped) {
    CsvDialect& dialect = layout_.dialect;
    if (csv_.quote)
      dialect.quote = csv_.quote->empty() ? std::nullopt : std::optional(csv_.quote->front());
    if (csv_.escape != dialect.quote) dialect.escape = csv_.escape;  // Doubling needs no flag.
    const auto [declared, line_size] = SepLine(sample_.text);
    layout_.preamble_bytes = line_size;
    layout_.preamble_lines = line_size > 0 ? 1 : 0;
    const std::string_view text = sample_.text.substr(line_size);
    dialect.delimiter = csv_.delimiter      ? *csv_.delimiter
                        : !declared.empty() ? declared
                        : spec_.format == InputFormat::kTsv
                            ? "\t"
                            : DetectDelimiter(text, dialect, sample_.tabs_expected, dropped);
    return text;
  }

  void FindHeader(Records rows) {
    Records below_title = rows;
    for (std::size_t i = 0; i < kRowsToJudgeBy && IsTitle(below_title); ++i) {
      below_title = SkipBlank(below_title.subspan(1));
    }
    // Only a header makes a title of what is above it.
    const bool titled = !below_title.empty() && below_title.size() < rows.size() &&
                        !IsTitle(below_title) && (csv_.header == true || !ReadsAsData(below_title));
    if (!titled && csv_.header != true && ReadsAsData(rows)) {
      monitor_.Warn(fmt::format(
          "{}: the first row reads as data, so it is loaded; if it is a header, give --header",
          Printable(sample_.file)));
      NameByPosition(rows[0]);
      StartAt(all_);
      return;
    }
    if (titled) {
      monitor_.Warn(fmt::format(
          "{}: skipped the title above the header on line {}: {}", Printable(sample_.file),
          layout_.preamble_lines + below_title[0].lines_before + 1, Quoted(Value(rows[0], 0))));
      rows = below_title;
    }
    csv_.match_by_position ? NameByPosition(rows[0]) : NameByHeader(rows[0]);
    layout_.blank_rows = std::count_if(all_.data(), rows.data(),
                                       [&](const Record& row) { return tokenizer_->IsBlank(row); });
    StartAt(rows.subspan(1));
  }

  Records SkipBlank(Records rows) const {
    while (!rows.empty() && tokenizer_->IsBlank(rows[0])) rows = rows.subspan(1);
    return rows;
  }

  // Whether the first of `rows` has text in its first cell alone, and is not a known column's name.
  bool IsTitle(Records rows) {
    if (rows.empty() || layout_.dialect.delimiter == "\n") return false;
    for (std::size_t i = 1; i < rows[0].fields; ++i) {
      if (!Trim(Value(rows[0], i)).empty()) return false;
    }
    const ValueProfile first = Profile(rows[0], 0);
    const bool is_text = (first.fits & fits::kNumbers) == 0 && !first.Saw(seen::kFinite);
    return (is_text || rows[0].fields == 1) && !expected_.is_known(std::string(Value(rows[0], 0)));
  }

  bool ReadsAsData(Records rows) {
    const Record& first = rows[0];
    for (std::size_t i = 0; i < first.fields; ++i) {
      if (expected_.is_known(std::string(Value(first, i)))) return false;
    }
    return FitsRowsBelow(rows) || FitsKnownTypes(first);
  }

  bool FitsRowsBelow(Records rows) {
    bool typed = false;
    for (std::size_t i = 0; i < rows[0].fields; ++i) {
      const ValueProfile own = Profile(rows[0], i);
      if (!own.Saw(seen::kValue)) continue;
      ValueProfile below;
      for (std::size_t row = 1; row < std::min(rows.size(), kRowsToJudgeBy) && below.fits != 0;
           ++row) {
        if (i < rows[row].fields) below.Merge(Profile(rows[row], i));
      }
      if (!below.Saw(seen::kValue) || below.fits == 0) continue;
      if ((below.fits & own.fits) == 0) return false;
      typed = true;
    }
    return typed;
  }

  bool FitsKnownTypes(const Record& row) {
    bool typed = false;
    for (std::size_t i = 0; i < std::min<std::size_t>(row.fields, expected_.by_position.size());
         ++i) {
      const Field& field = expected_.by_position[i];
      const ValueProfile own = Profile(row, i);
      if (!own.Saw(seen::kValue) || field.repeated() || field.type > Type::kBigNumeric) continue;
      const bool fitting = field.type == Type::kBool ? ParseBool(Value(row, i)).has_value()
                                                     : own.fits != 0 || own.Saw(seen::kFinite);
      if (!fitting) return false;
      typed = true;
    }
    return typed;
  }

  std::string_view Value(const Record& row, std::size_t index) {
    const std::string_view field = tokenizer_->Field(row, index);
    if (field.empty()) return field;
    return Unquote(field, layout_.dialect, arena_)
        .value_or(Cell::Of(CellKind::kBare, field))
        .text();
  }

  ValueProfile Profile(const Record& row, std::size_t index) {
    const std::string_view value = Value(row, index);
    if (value.empty() || std::ranges::count(csv_.null_markers, tokenizer_->Field(row, index)) > 0)
      return {};
    return ProfileValue(CellKind::kBare, value, rules_);
  }

  std::size_t FieldsBeforeTrailingDelimiters(const Record& row) const {
    std::size_t fields = row.fields;
    while (fields > 1 && tokenizer_->Field(row, fields - 1).empty()) --fields;
    return fields;
  }

  void RequireFewFields(const Record& row) const {
    if (row.fields <= kMaxColumns + 1) return;
    throw InputError({sample_.file, layout_.preamble_lines + row.lines_before + 1},
                     fmt::format("{} is past BigQuery's limit of {}", Count(row.fields, "column"),
                                 fmt::group_digits(kMaxColumns)));
  }

  void NameByHeader(const Record& header) {
    RequireFewFields(header);
    for (std::size_t i = 0; i < header.fields; ++i) layout_.names.emplace_back(Value(header, i));
    layout_.needed_fields = FieldsBeforeTrailingDelimiters(header);
    const auto spaced = [](const std::string& name) { return name.starts_with(' '); };
    if (header.fields > 1 && std::ranges::all_of(std::span(layout_.names).subspan(1), spaced)) {
      monitor_.Warn(
          fmt::format("{}: a space follows each delimiter, and text keeps it; to drop it, give "
                      "--delimiter '{} '",
                      Printable(sample_.file), Printable(layout_.dialect.delimiter)));
    }
  }

  void NameByPosition(const Record& first) {
    RequireFewFields(first);
    for (const Field& field : expected_.by_position) layout_.names.push_back(field.name);
    const std::size_t filled = FieldsBeforeTrailingDelimiters(first);
    layout_.needed_fields = layout_.names.empty() ? std::max<std::size_t>(filled, first.fields - 1)
                                                  : layout_.names.size();
    if (filled > layout_.needed_fields) return;
    while (layout_.names.size() < first.fields)
      layout_.names.push_back(fmt::format("column_{}", layout_.names.size() + 1));
  }

  // `rows` is a tail of `all_`.
  void StartAt(Records rows) {
    const std::size_t bytes = rows.empty() ? tokenizer_->text().size() : rows[0].begin;
    layout_.preamble_bytes += bytes;
    layout_.preamble_lines += rows.empty() ? tokenizer_->lines() : rows[0].lines_before;
    RequireUtf8(sample_.text.substr(0, layout_.preamble_bytes), sample_.file, 1);
    if (rows.empty() && tokenizer_->ended_in_quotes()) {
      throw UnclosedQuote(sample_.file, sample_.text.substr(layout_.preamble_bytes - bytes),
                          layout_.preamble_lines - tokenizer_->lines() + 1, layout_.dialect);
    }
  }

  const CsvSample& sample_;
  const InputSpec& spec_;
  const CsvSpec& csv_;
  const ExpectedColumns& expected_;
  Monitor& monitor_;
  SpellingRules rules_;
  CsvLayout layout_;
  std::optional<CsvTokenizer> tokenizer_;
  Records all_;
  TextArena arena_;
};

}  // namespace

std::optional<CsvLayout> FindLayout(const CsvSample& sample, const InputSpec& spec,
                                    const ExpectedColumns& expected, Monitor& monitor) {
  return LayoutFinder(sample, spec, expected, monitor).Find();
}

}  // namespace bqhaul
