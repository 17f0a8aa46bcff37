// Where an input's bytes come from, and the filters that they pass through.
#pragma once

#include <memory>
#include <string>

#include "core/monitor.h"
#include "core/stream.h"

namespace bqhaul {

// A regular file that changes while it is read is an error. Waiting on a pipe can be interrupted.
std::unique_ptr<ByteReader> OpenPath(const std::string& path, const Monitor& monitor);
std::unique_ptr<ByteReader> OpenStandardInput(const Monitor& monitor);

// The output of a shell command. Unless the command succeeds, the end of its output is an error.
std::unique_ptr<ByteReader> OpenCommand(const std::string& command, const Monitor& monitor);

// Each reads from `from`, which must outlive it. `name` is for messages.
std::unique_ptr<ByteReader> Gunzip(ByteReader& from, const std::string& name);
std::unique_ptr<ByteReader> Unzstd(ByteReader& from, const std::string& name);
std::unique_ptr<ByteReader> ToUtf8(ByteReader& from, const std::string& encoding,
                                   const std::string& name);

}  // namespace bqhaul
