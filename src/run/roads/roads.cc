#include "run/roads/roads.h"

#include <fmt/format.h>

namespace bqhaul {

Cloud& CloudOf(Warehouse& warehouse, std::string_view feature) {
  if (warehouse.cloud() != nullptr) return *warehouse.cloud();
  throw UsageError(fmt::format("{} is unsupported on {}", feature, warehouse.name()),
                   "A local warehouse takes local files, by --via upload.");
}

std::unique_ptr<Road> ChooseRoad(const LoadSpec& spec, const Staging& staging) {
  Warehouse& warehouse = staging.warehouse();
  switch (spec.road.via) {
    case Via::kGcs:
      return BucketRoad(spec.road, staging, CloudOf(warehouse, "--via gcs").objects());
    case Via::kStream:
      return StreamRoad(staging, CloudOf(warehouse, "--via stream").streams());
    case Via::kInsert:
      CloudOf(warehouse, "--via insert");
      return InsertRoad(staging);
    case Via::kUpload:
      break;
  }
  return UploadRoad(staging);
}

}  // namespace bqhaul
