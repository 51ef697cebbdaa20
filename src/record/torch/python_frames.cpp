#include "record/torch/python_frames.h"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <string>

#include "core/text.h"
#include "os/libraries.h"

namespace kprof::record {
namespace {

struct Object;

std::string working_folder() {
  std::error_code gone;
  return std::filesystem::current_path(gone) / "";
}

/// The few functions that are needed of the interpreter in this process, whatever its version from 3.9.
struct Python {
  template <typename Function>
  Function* find(const char* name) {
    auto* function = find_function<Function>(RTLD_DEFAULT, name);
    is_present = is_present && function != nullptr;
    return function;
  }

  std::string folder = working_folder();
  bool is_present = true;
  int (*is_initialized)() = find<int()>("Py_IsInitialized");
  void* (*thread_state)() = find<void*()>("PyGILState_GetThisThreadState");
  int (*take_gil)() = find<int()>("PyGILState_Ensure");
  void (*release_gil)(int) = find<void(int)>("PyGILState_Release");
  Object* (*frame_of)(void*) = find<Object*(void*)>("PyThreadState_GetFrame");
  Object* (*caller_of)(Object*) = find<Object*(Object*)>("PyFrame_GetBack");
  Object* (*code_of)(Object*) = find<Object*(Object*)>("PyFrame_GetCode");
  int (*line_of)(Object*) = find<int(Object*)>("PyFrame_GetLineNumber");
  Object* (*attribute)(Object*, const char*) = find<Object*(Object*, const char*)>("PyObject_GetAttrString");
  const char* (*utf8)(Object*) = find<const char*(Object*)>("PyUnicode_AsUTF8");
  Object* (*pending_error)() = find<Object*()>("PyErr_Occurred");
  void (*clear_error)() = find<void()>("PyErr_Clear");
  void (*release)(Object*) = find<void(Object*)>("Py_DecRef");
};

using Reference = std::unique_ptr<Object, void (*)(Object*)>;

bool is_framework(std::string_view file) {
  return contains(file, "-packages/torch/") || contains(file, "/kprof_hooks/") ||
         file.starts_with("<frozen ");
}

const Python* the_python = nullptr;

const char* find_line(const Python& python) {
  thread_local std::array<char, 1024> line;
  const auto own = [&](Object* object) { return Reference(object, python.release); };

  for (Reference frame = own(python.frame_of(python.thread_state())); frame;
       frame = own(python.caller_of(frame.get()))) {
    const Reference name = own(python.attribute(own(python.code_of(frame.get())).get(), "co_filename"));
    const char* text = name ? python.utf8(name.get()) : nullptr;
    if (!text) break;
    std::string_view file = text;
    if (is_framework(file)) continue;
    consume_prefix(file, python.folder);
    *fmt::format_to_n(line.data(), line.size() - 1, "{}:{}", file, python.line_of(frame.get())).out = '\0';
    return line.data();
  }
  python.clear_error();
  return nullptr;
}

}  // namespace

void find_python() { the_python = new Python; }

const char* current_python_line() {
  const Python& python = *the_python;
  if (!python.is_present || python.is_initialized() == 0 || !python.thread_state()) return nullptr;
  const int gil = python.take_gil();
  const char* line = python.pending_error() ? nullptr : find_line(python);
  python.release_gil(gil);
  return line;
}

}  // namespace kprof::record
