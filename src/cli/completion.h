// Shell completion, written from the option table.
#pragma once

#include <string>
#include <string_view>

namespace bqhaul::cli {

inline constexpr std::string_view kCompletionHelp =
    "Print the completion script for a shell.\n\nUsage: bqhaul completion bash|zsh\n\n"
    "Example, for ~/.bashrc:\n  source <(bqhaul completion bash)\n";

// For "bash" or "zsh"; any other throws kUsage.
std::string CompletionScript(std::string_view shell);

}  // namespace bqhaul::cli
