#include "gen/texts.h"

#include <map>

namespace kprof::gen {

std::string_view embedded_text(std::string_view path) {
  static const std::map<std::string_view, std::string_view> texts{
#include "texts.inc"
  };
  return texts.at(path);
}

}  // namespace kprof::gen
