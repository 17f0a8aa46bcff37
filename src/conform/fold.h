// Flat columns into nested ones: `nr_top_child`, `nrr_top_0_child` and plain `top_child`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conform/known.h"
#include "values/raw.h"

namespace bqhaul {

struct FoldStep {
  const KnownColumn* column;
  std::optional<std::int64_t> repetition;
};

// Each way in which `name` spells a path into the table's records and arrays. There are none if the
// table has a column of that very name.
std::vector<std::vector<FoldStep>> FoldPaths(const KnownColumn& root, const std::string& name);

// "lines[2].sku"
std::string DescribeFold(std::span<const FoldStep> path);

// Builds one nested column from flat ones.
class Folder {
 public:
  // `source` is the flat column's index. False if another already gives that place.
  bool Add(std::span<const FoldStep> path, std::size_t source);

  // A record or a repetition with nothing but NULLs in it is left out.
  void Fold(const std::vector<RawColumn>& flat, std::size_t rows, RawColumn& out);

 private:
  struct Node {
    const KnownColumn* column = nullptr;
    std::optional<std::size_t> source;
    std::vector<Node> members;
    std::map<std::int64_t, Node> repetitions;
  };

  bool HasValue(const Node& node, std::size_t row) const;
  void Emit(const Node& node, std::size_t row, RawColumn& out);
  void EmitLeaf(const RawColumn& from, std::size_t row, RawColumn& out);

  Node top_;
  const std::vector<RawColumn>* flat_ = nullptr;
  TextArena arena_;
};

}  // namespace bqhaul
