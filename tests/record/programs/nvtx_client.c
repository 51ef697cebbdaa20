/* Uses every form of NVTX range, and the marker header as C99. It prints the depths that NVTX returns. */

#include <pthread.h>

#include "kprof_marker.h"

static nvtxEventAttributes_t ascii(const char* text) {
  const nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                       .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                       .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                       .message.ascii = text};
  return event;
}

static void* end_range(void* id) {
  nvtxRangeEnd(*(nvtxRangeId_t*)id);
  return NULL;
}

static void use_ranges(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateW(L"mine");
  nvtxEventAttributes_t registered = ascii(NULL);
  registered.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  registered.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  const nvtxEventAttributes_t extended = ascii("extended");

  printf("%d", nvtxRangePop());
  printf(" %d", nvtxRangePushA("outer"));
  printf(" %d", nvtxDomainRangePushEx(domain, &registered));
  printf(" %d", nvtxRangePushW(L"wide \u00e9\u4e2d\U0001F600"));
  nvtxMarkA("mark");
  printf(" %d", nvtxDomainRangePop(domain));
  printf(" %d", nvtxRangePop());
  nvtxRangePushEx(&extended);
  nvtxRangePop();

  pthread_t other;
  nvtxRangeId_t id = nvtxRangeStartA("ended elsewhere");
  pthread_create(&other, NULL, end_range, &id);
  pthread_join(other, NULL);
  nvtxRangePushA("not \xFF UTF-8");
  nvtxRangePop();
  printf(" %d\n", nvtxRangePop());
}

static void use_markers(void) {
  const int64_t a[] = {8, 16};
  const int64_t b[] = {16, 4};
  const int64_t b_strides[] = {1, 16};
  kprof_marker marker;
  kprof_marker_begin(&marker, "aten::mm");
  kprof_marker_tensor(&marker, "bf16", 2, a, NULL);
  kprof_marker_tensor(&marker, "bf16", 2, b, b_strides);
  kprof_marker_push(&marker);
  kprof_marker_pop();

  kprof_marker_begin(&marker, "my::\"op\"");
  kprof_marker_integer(&marker, INT64_MIN);
  kprof_marker_integers(&marker, 2, a);
  kprof_marker_real(&marker, 0.1);
  kprof_marker_real(&marker, -INFINITY);
  kprof_marker_string(&marker, "a\\b\n");
  kprof_marker_none(&marker);
  kprof_marker_push(&marker);
  kprof_marker_pop();

  kprof_marker_begin(&marker, "my::too_long");
  for (int i = 0; i < KPROF_MARKER_CAPACITY; ++i) kprof_marker_integer(&marker, i);
  kprof_marker_push(&marker);
  kprof_marker_pop();
}

int main(void) {
  use_ranges();
  use_markers();
  return 0;
}
