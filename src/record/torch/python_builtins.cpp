#include "record/torch/python_builtins.h"

#include "os/libraries.h"
#include "record/preload/session.h"

namespace kprof::record {
namespace {

struct Object;

/// PyMethodDef. It and these functions are part of Python's stable ABI.
struct Method {
  const char* name;
  Object* (*function)(Object* self, Object* argument);
  int flags = 8;  // it takes one argument
  const char* doc = nullptr;
};

const char* (*text_of)(Object*) = nullptr;
std::int64_t (*number_of)(Object*) = nullptr;
Object* (*new_number)(std::int64_t) = nullptr;

Object* begin_range(Object* /*self*/, Object* marker) {
  const char* text = text_of(marker);
  if (!text) return nullptr;
  return new_number(guarded([&](Session& session) -> std::int64_t {
    return session.is_over() ? -1 : static_cast<std::int64_t>(session.begin_range({text}));
  }));
}

Object* end_range(Object* /*self*/, Object* id) {
  if (const auto number = number_of(id); number > 0)
    guarded(&Session::end_range, static_cast<RangeId>(number));
  return new_number(0);
}

constexpr Method begin_method{"begin_range", begin_range};
constexpr Method end_method{"end_range", end_range};

template <typename Function>
void find(Function*& function, const char* name) {
  function = find_function<Function>(RTLD_DEFAULT, name);
}

}  // namespace

void* make_builtin(std::string_view name) {
  Object* (*new_function)(const Method*, Object*, Object*) = nullptr;
  find(new_function, "PyCFunction_NewEx");
  find(text_of, "PyBytes_AsString");
  find(number_of, "PyLong_AsLongLong");
  find(new_number, "PyLong_FromLongLong");
  if (!new_function || !text_of || !number_of || !new_number) return nullptr;
  return new_function(name == begin_method.name ? &begin_method : &end_method, nullptr, nullptr);
}

}  // namespace kprof::record
