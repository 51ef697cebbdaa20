#pragma once

namespace kprof::record {

/// To be called once, before the next function.
void find_python();

/// The "file:line" of this thread's innermost Python frame outside PyTorch, relative to the working folder if
/// it lies there. Null if there is none. It takes the GIL, and lasts until this thread's next call.
const char* current_python_line();

}  // namespace kprof::record
