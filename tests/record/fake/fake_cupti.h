#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>

#include <string_view>

// A stand-in for libcupti and for the driver behind it, as awkward as CUPTI's guide allows. It checks only
// our reading of that guide. The names of functions and errors, the sizes of records and the walk from one to
// the next come from the real libcupti at $FAKE_CUPTI_REAL. $FAKE_CUPTI_GROWTH adds bytes, as a later version
// will. $FAKE_CUPTI_VERSION and $FAKE_CUPTI_FLUSH_RESULT set those answers; a version of -1 is a failure.
// $FAKE_CUPTI_DELAY_MS delivers buffers so long after the flush has returned.

namespace fake {

/// Aborts unless the client has kept to the rule.
void require(bool condition, const char* rule);

/// Calls the subscriber, if it has asked for this callback.
void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

/// Queues a record, if its kind is on. Late and out of order, it comes in a buffer on another thread.
void queue(std::string_view record);

/// Notes a graph's node, whose records depend on how tracing has been switched since. `original` may be zero.
void add_node(std::uint64_t node, std::uint64_t original);

/// As after a fatal error: the records are lost, and to flush, disable or unsubscribe aborts.
void finalize();

}  // namespace fake
