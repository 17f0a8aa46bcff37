// The real warehouse, over its REST API.
#pragma once

#include <memory>

#include "core/connection.h"
#include "core/monitor.h"
#include "warehouse/warehouse.h"

namespace bqhaul {

// Reads the credentials and sends nothing. `monitor` must outlive the warehouse.
std::unique_ptr<Warehouse> BigQueryWarehouse(const Connection& connection, Monitor& monitor);

}  // namespace bqhaul
