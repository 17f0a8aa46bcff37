// Cloud Storage, over its JSON API and the same transport as BigQuery.
#pragma once

#include <memory>

#include "bigquery/rest.h"
#include "warehouse/cloud.h"

namespace bqhaul {

// `rest` must outlive the store and its readers.
std::unique_ptr<ObjectStore> CloudStorage(const Rest& rest);

}  // namespace bqhaul
