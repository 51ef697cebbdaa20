#pragma once

#include <cstdint>

#include "core/json.h"

namespace kprof {

/// Turns the content of an earlier summary into what is stored today. Throws the JSON library's exceptions.
void upgrade_summary(nlohmann::json& summary, std::uint64_t version);

}  // namespace kprof
