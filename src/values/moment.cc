#include "values/moment.h"

#include "core/text.h"
#include "values/moment_scanner.h"

namespace bqhaul {
namespace {

bool SetDay(DateSpelling spelling, int year, int month, int day, Moment& moment) {
  moment.spelling = spelling;
  moment.day_first = RealDay(year, month, day);
  const bool two_orders = spelling == DateSpelling::kSlashes || spelling == DateSpelling::kDashes;
  moment.month_first = two_orders ? RealDay(year, day, month) : moment.day_first;
  return moment.day_first || moment.month_first;
}

bool YearFirst(MomentScanner& in, Moment& moment) {
  int year = 0;
  int month = 0;
  int day = 0;
  in.Number(4, 4, year);
  const char mark = in.Peek();
  return (mark == '-' || mark == '/') && in.Take(mark) && in.Number(1, 2, month) && in.Take(mark) &&
         in.Number(1, 2, day) &&
         SetDay(mark == '-' ? DateSpelling::kIso : DateSpelling::kYearSlashes, year, month, day,
                moment);
}

bool NameFirst(MomentScanner& in, Moment& moment) {
  int year = 0;
  int month = 0;
  int day = 0;
  if (!in.MonthName(month)) return false;
  in.Take('.');
  if (!in.TakeSpaces() || !in.Number(1, 2, day)) return false;
  in.Take(',');
  return in.TakeSpaces() && in.Number(4, 4, year) &&
         SetDay(DateSpelling::kNameAndDay, year, month, day, moment);
}

bool YearLast(MomentScanner& in, Moment& moment) {
  int year = 0;
  int month = 0;
  int day = 0;
  if (!in.Number(1, 2, day)) return false;
  const char mark = in.Peek();
  if (!in.Take(mark)) return false;
  const bool named = !IsDigit(in.Peek());
  DateSpelling spelling = DateSpelling::kNone;
  if (mark == '-') spelling = named ? DateSpelling::kNameInDashes : DateSpelling::kDashes;
  if (mark == ' ' && named) spelling = DateSpelling::kDayAndName;
  if (mark == '.' && !named) spelling = DateSpelling::kDots;
  if (mark == '/' && !named) spelling = DateSpelling::kSlashes;
  return spelling != DateSpelling::kNone &&
         (named ? in.MonthName(month) : in.Number(1, 2, month)) && in.Take(mark) &&
         in.Number(4, 4, year) && SetDay(spelling, year, month, day, moment);
}

}  // namespace

std::optional<Moment> ScanMoment(std::string_view text) {
  MomentScanner in(text);
  Moment moment;
  const std::size_t digits = in.DigitsAhead();
  if (text.substr(digits).starts_with(':')) {
    if (in.Time(moment) && in.AtEnd() && !moment.offset) return moment;
    return std::nullopt;
  }
  const auto date = digits == 0 ? NameFirst : digits == 4 ? YearFirst : YearLast;
  if (date(in, moment) && in.TimeAfterDate(moment)) return moment;
  return std::nullopt;
}

}  // namespace bqhaul
