// What stands around a real warehouse and not around a local one. Threads and errors are as for
// Warehouse.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/stream.h"
#include "core/table.h"
#include "warehouse/job.h"

namespace bqhaul {

struct ObjectRef {
  std::string bucket;
  std::string name;

  std::string uri() const { return "gs://" + bucket + "/" + name; }
};

struct Object {
  ObjectRef ref;
  std::int64_t size = 0;
  std::string generation;
  std::string crc32c;         // In base64.
  bool gzip_encoded = false;  // Its stored bytes are gzip, whatever its name.
};

// Cloud Storage.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  virtual std::optional<Object> Find(const ObjectRef& ref) = 0;
  // Every object whose name starts with `prefix.name`, by name.
  virtual std::vector<Object> List(const ObjectRef& prefix) = 0;
  // The stored bytes of that generation. The last read throws if the checksum is wrong.
  virtual std::unique_ptr<ByteReader> Open(const Object& object) = 0;
  // Returns once the store holds the file with the right checksum.
  virtual void Put(const ObjectRef& ref, const Upload& file) = 0;
  // Works even after a request to stop, and gives up within seconds. Absence is no error.
  virtual void Delete(const ObjectRef& ref) = 0;
  // Those of `permissions` that the caller has. Empty if the store will not say.
  virtual std::optional<std::vector<std::string>> Granted(
      const std::string& bucket, const std::vector<std::string>& permissions) = 0;
};

// The Storage Write API.
class WriteStreams {
 public:
  virtual ~WriteStreams() = default;

  // Writes an Arrow IPC stream of `rows` rows to a new pending stream, finalises it, and returns
  // its name. Each row is in it once, and none is visible yet.
  virtual std::string Write(const TableRef& table, const Upload& file, std::int64_t rows) = 0;
  // Makes the rows of all the streams visible at once.
  virtual void Commit(const TableRef& table, const std::vector<std::string>& streams) = 0;
};

class Cloud {
 public:
  virtual ~Cloud() = default;

  virtual ObjectStore& objects() = 0;
  virtual WriteStreams& streams() = 0;

  // The project that runs jobs.
  virtual std::string project() = 0;
  // The account's address, or else the kind of credentials. Throws if they give no token.
  virtual std::string Identity() = 0;
  // As for ObjectStore. The table must exist.
  virtual std::optional<std::vector<std::string>> Granted(
      const TableRef& table, const std::vector<std::string>& permissions) = 0;
};

}  // namespace bqhaul
