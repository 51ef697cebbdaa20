#include "gen/reference/npy.h"

#include <sstream>

#include "tests/fuzz/targets.h"

namespace kprof::fuzz {

void npy(std::string_view bytes) {
  using enum gen::Type;
  const gen::NpyFile file = gen::parse_npy(bytes);
  for (const gen::Type type : {f32, f16, bf16, i32, i8}) {
    const gen::Array array = gen::NpyFile(file).as(type);
    std::ostringstream out;
    write_npy(array, out);
    const gen::Array again = gen::parse_npy(out.view()).as(type);
    expect(again.shape == file.shape && again.size() == array.size(), "what is written is read back");
  }
}

}  // namespace kprof::fuzz
