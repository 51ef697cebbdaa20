#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/text.h"

namespace kprof {

/// Is this Python file the user's or a model library's, rather than PyTorch's, a profiler's or Python's own?
/// The path may have lost its beginning.
inline bool is_user_source(std::string_view path) {
  constexpr std::array folders{"torch/",           "triton/",      "pyprof/",
                               "apex/optimizers/", "collections/", "concurrent/",
                               "multiprocessing/", "asyncio/",     "logging/"};
  constexpr std::array files{"abc.py",       "contextlib.py", "copy.py",    "dataclasses.py", "enum.py",
                             "functools.py", "inspect.py",    "os.py",      "runpy.py",       "threading.py",
                             "typing.py",    "warnings.py",   "weakref.py", "_weakrefset.py"};
  const std::size_t installed = path.rfind("-packages/");
  if (installed == std::string_view::npos && contains(path, "lib/python")) return false;
  if (installed != std::string_view::npos)
    path.remove_prefix(installed + std::string_view("-packages/").size());
  const auto is_inside = [&](std::string_view folder) { return path.starts_with(folder); };
  return std::ranges::none_of(folders, is_inside) && std::ranges::find(files, path) == files.end() &&
         !contains(path, "/torch/") && !contains(path, "/pyprof/") && !contains(path, "torchinductor");
}

}  // namespace kprof
