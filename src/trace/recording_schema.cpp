#include "trace/recording_schema.h"

namespace kprof::recording {

std::string_view schema() {
  return
#include "recording_schema.sql.inc"
      ;
}

}  // namespace kprof::recording
