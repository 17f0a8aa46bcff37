// Calls to BigQuery's REST API, with tokens, retries and errors that say what to do.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bigquery/session.h"
#include "core/error.h"
#include "core/json.h"

namespace bqhaul {

class Http;

// One segment of a path, percent-encoded.
std::string UrlEncode(std::string_view text);

// "projects/p/datasets/d/tables/t", encoded.
std::string TablePath(std::string_view project, std::string_view dataset, std::string_view table);

// A call may be sent several times, so it must be safe to repeat.
struct Call {
  std::string method = "GET";
  std::string path;  // Under bigquery/v2/, encoded.
  std::vector<std::pair<std::string, std::string>>
      query;         // Not encoded. Empty values are left out.
  std::string body;  // JSON, or empty.
  std::string if_match;
};

struct Reply {
  int status = 0;
  std::string body;
  std::string reason;   // Of an error, such as "notFound". It may be empty.
  std::string message;  // Of an error.

  bool ok() const { return status >= 200 && status < 300; }
};

// The error that a reply which is not ok stands for. `doing` reads like "reading sales.orders".
Error RefusalOf(const Reply& reply, std::string_view doing);

// The body as a JSON object. Throws kTryAgain if it is anything else.
Json ParseReply(const Reply& reply, std::string_view doing);

// Every member may be used from any thread, and throws kInterrupted soon after a request to stop.
class Rest {
 public:
  explicit Rest(const Session& session);
  ~Rest();

  const Session& session() const { return session_; }
  Http& http() const { return *http_; }

  // Gives the first reply that trying again would not change, error or not. Throws kTryAgain when
  // transient faults outlast the retry time.
  Reply Send(const Call& call, std::string_view doing) const;

  // Send, then ParseReply or throw RefusalOf.
  Json Fetch(const Call& call, std::string_view doing) const;

 private:
  const Session& session_;
  std::unique_ptr<Http> http_;
};

}  // namespace bqhaul
