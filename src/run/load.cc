#include "run/load.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/clock.h"
#include "core/digest.h"
#include "core/text.h"
#include "run/loading/commit.h"
#include "run/loading/conveyor.h"
#include "run/loading/rehearsal.h"
#include "run/loading/untouched.h"
#include "run/road.h"

namespace bqhaul {
namespace {

// Stages the input and commits it. The input's digest is in `report` as soon as it is known.
void StageAndCommit(const Attempt& attempt, const std::optional<UntouchedInput>& untouched,
                    std::span<const InputFile> files, CommitJob& commit, LoadReport& report) {
  CheckAttempt(attempt);
  if (untouched) {
    if (std::optional<Cargo> cargo = StageUntouched(attempt, *untouched, report)) {
      CommitCargo(attempt, *std::move(cargo), commit, report);
    } else {
      attempt.monitor.Warn("the later steps depend on the columns that BigQuery finds");
    }
    return;
  }
  Conveyor conveyor(attempt, [&](const InputColumns& input) {
    return MakePlan(attempt.spec, attempt.destination, input);
  });
  try {
    report.input =
        ReadInput(files, attempt.spec.input, FindKnownColumns(attempt), conveyor, attempt.monitor);
    CommitCargo(attempt, conveyor.Finish(report), commit, report);
  } catch (const Error& error) {
    // A commit that may still be running may still need what the road holds.
    if (error.code != ErrorCode::kOutcomeUnknown) conveyor.CleanUp();
    throw;
  }
  conveyor.CleanUp();
}

LoadReport LoadOnce(const LoadSpec& spec, Warehouse& warehouse, Monitor& monitor) {
  const std::int64_t start = NowMs();
  CheckRequest(spec);
  const std::optional<UntouchedInput> untouched = FindUntouchedInput(spec, warehouse, monitor);
  const std::vector<InputFile> files =
      untouched ? std::vector<InputFile>() : ListLoadInputs(spec, warehouse, monitor);
  const Attempt attempt{spec, warehouse, monitor, spec.run_id.empty() ? NewRunId() : spec.run_id,
                        FindDestination(spec, warehouse)};
  LoadReport report = StartReport(attempt);
  CommitJob commit(attempt);

  std::optional<JobStatus> earlier;
  if (!spec.run_id.empty() || !spec.job_id.empty()) earlier = commit.Find();
  if (!earlier) {
    try {
      StageAndCommit(attempt, untouched, files, commit, report);
    } catch (const Error& error) {
      // A racing try that commits fills the table and deletes the staging that the two share.
      const bool can_digest =
          !report.input.digest.empty() || std::ranges::all_of(files, &InputFile::repeatable);
      if (can_digest) earlier = commit.FindAfter(error);
      if (!earlier) throw;
    }
  }
  if (earlier) {
    if (report.input.digest.empty()) {
      report.input.digest = untouched ? untouched->digest : DigestInput(files, spec.input, monitor);
    }
    AdoptCommit(attempt, commit, *earlier, report);
  }
  FinishReport(attempt, start, report);
  return report;
}

LoadReport DryRun(LoadSpec spec, Warehouse& warehouse, Monitor& monitor) {
  spec.input.rejects.clear();
  std::vector<std::string> steps;
  LoadReport report = LoadOnce(spec, *Rehearse(warehouse, steps), monitor);
  if (report.outcome == Outcome::kAlreadyLoaded) return report;
  if (spec.road.via != Via::kUpload) {
    monitor.Warn("the steps show staging filled by uploads, where --via would fill it its own way");
    report.warnings = monitor.warnings();
  }
  report.outcome = Outcome::kDryRun;
  report.steps = std::move(steps);
  report.job.reset();
  report.console_url.clear();
  return report;
}

}  // namespace

LoadReport Load(const LoadSpec& spec, Warehouse& warehouse, Monitor& monitor) {
  try {
    return spec.dry_run ? DryRun(spec, warehouse, monitor) : LoadOnce(spec, warehouse, monitor);
  } catch (Error& error) {
    SayUnchanged(spec.table, error);
    throw;
  }
}

std::string NewRunId() { return RandomHex(); }

Table ShowTable(const TableRef& ref, Warehouse& warehouse) {
  if (std::optional<Table> table = warehouse.GetTable(warehouse.Resolve(ref).whole())) {
    return *std::move(table);
  }
  throw Error(ErrorCode::kRefused, fmt::format("there is no table {} in {}",
                                               Printable(Describe(ref.whole())), warehouse.name()));
}

}  // namespace bqhaul
