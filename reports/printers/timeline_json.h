#pragma once

#include <span>
#include <string>

#include "aggregate/typical_step.h"
#include "core/json.h"

namespace kprof {

/// As timeline.js takes it. A box's bits stand for `finding_ids`.
nlohmann::json timeline_json(const TypicalStep& step, std::span<const std::string> finding_ids);

}  // namespace kprof
