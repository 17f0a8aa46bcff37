// Reading from the local warehouse.
#pragma once

#include <memory>

#include "warehouse/warehouse.h"

namespace bqhaul {

class LocalDatabase;

std::unique_ptr<Reader> LocalReader(std::shared_ptr<LocalDatabase> database, Warehouse& warehouse);

}  // namespace bqhaul
