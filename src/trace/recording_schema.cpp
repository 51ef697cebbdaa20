#include "trace/recording_schema.h"

namespace kprof::recording {

std::string_view schema() {
  return
#include "recording_schema.sql.inc"
      ;
}

std::string_view unpacked_ranges() {
  const std::string_view rest = schema().substr(schema().find("raw_ranges AS"));
  return rest.substr(0, rest.find(';'));
}

}  // namespace kprof::recording
