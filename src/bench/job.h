#pragma once

#include <optional>

#include "gen/ops/library.h"

namespace kprof::bench {

/// An op with its parameters.
struct Job {
  gen::Source op;
  gen::Assignments arguments;

  gen::Program program() const { return gen::instantiate(op, arguments); }

  /// The same, with one parameter set anew.
  Job with(const std::string& name, const std::string& value) const {
    Job changed = without(name);
    changed.arguments.emplace_back(name, value);
    return changed;
  }
  Job without(const std::string& name) const {
    Job changed = *this;
    std::erase_if(changed.arguments, [&](const auto& argument) { return argument.first == name; });
    return changed;
  }
};

}  // namespace kprof::bench
