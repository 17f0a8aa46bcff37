// What all clients of Google's services share: credentials, the proxy, TLS roots and patience.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "core/connection.h"
#include "core/monitor.h"

namespace bqhaul {

class Credentials;

// Every member may be used from any thread.
class Session {
 public:
  // Checks the connection's URLs and sends nothing. `monitor` must outlive the session.
  Session(Connection connection, Monitor& monitor);
  ~Session();

  // With defaults filled in: endpoints, which end in no slash, the chunk size and the retry time.
  const Connection& connection() const { return connection_; }
  Monitor& monitor() const { return monitor_; }

  // Null under --auth none.
  Credentials* credentials() const { return credentials_.get(); }

  // The project that runs jobs: --project, $GOOGLE_CLOUD_PROJECT or the credentials' own. Empty if
  // none of them names one.
  const std::string& project() const { return connection_.project; }

 private:
  Connection connection_;
  Monitor& monitor_;
  std::unique_ptr<Credentials> credentials_;
};

// The waits between tries of one operation: doubling, with jitter, for the session's retry time.
class Backoff {
 public:
  explicit Backoff(const Session& session);

  // Sleeps, or returns false if the time is spent. Throws kInterrupted on a request to stop.
  bool Wait();

  // Starts afresh, as after progress.
  void Reset();

 private:
  const Session& session_;
  std::chrono::steady_clock::time_point deadline_;
  std::chrono::milliseconds next_{};
};

}  // namespace bqhaul
