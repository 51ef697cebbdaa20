/* The NVTX calls of a NCCL communicator that works, which the real one makes only on a GPU. They follow
 * NVIDIA/nccl, src/include/nvtx.h and nvtx_payload_schemas.h. It exits 77 if the toolkit has no payloads. */

#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>

/* NOLINTBEGIN(clang-analyzer-optin.taint.GenericTaint): NVTX loads the library that the environment names */

static nvtxDomainHandle_t domain;

static void add_schema(uint64_t id, const nvtxPayloadSchemaEntry_t* entries, size_t count) {
  const nvtxPayloadSchemaAttr_t schema = {
      .fieldMask = 1 << 2 | 1 << 4 | 1 << 5 | 1 << 8,
      .name = (const char*)1, /* NOLINT(performance-no-int-to-ptr): not in the mask, so not to be read */
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
      .entries = entries,
      .numEntries = count,
      .schemaId = id};
  nvtxPayloadSchemaRegister(domain, &schema);
}

static void push(const char* name, const nvtxPayloadData_t* payload) {
  const nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                       .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                       .payloadType = payload ? NVTX_PAYLOAD_TYPE_EXT : 0,
                                       .reserved0 = 1,
                                       .payload.ullValue = (uintptr_t)payload,
                                       .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                       .message.ascii = name};
  nvtxDomainRangePushEx(domain, &event);
}

int main(void) {
  enum { init_id = (1 << 24) + 11, send_id = (1 << 24) + 9 };
  const nvtxPayloadSchemaEntry_t init_entries[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT64, .name = "NCCL communicator ID"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT, .name = "No. of ranks", .offset = 8},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT, .name = "Rank", .offset = 12}};
  const nvtxPayloadSchemaEntry_t send_entries[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT64, .name = "NCCL communicator ID"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_SIZE, .name = "Message size [bytes]"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT, .name = "Peer rank"}};
  const struct {
    uint64_t id;
    int ranks, rank;
  } init = {0xFEDCBA9876543210, 4, 3};
  const struct {
    uint64_t id;
    size_t bytes;
    int peer;
  } send = {init.id, (size_t)5 << 30, 2};

  domain = nvtxDomainCreateA("NCCL");
  push("ncclCommInitRankConfig", NULL);
  add_schema(init_id, init_entries, 3);
  nvtxRangePopPayload(domain, &(nvtxPayloadData_t){init_id, sizeof init, &init}, 1);

  nvtxRangePushA("step 1");
  add_schema(send_id, send_entries, 3);
  push("ncclSend", &(nvtxPayloadData_t){send_id, sizeof send, &send});
  nvtxDomainRangePop(domain);
  push("cut short", &(nvtxPayloadData_t){send_id, 12, &send});
  nvtxRangePushPayload(domain, NULL, 0);
  nvtxRangePopPayload(domain, NULL, 0);
  nvtxDomainRangePop(domain);
  nvtxRangePop();
  return 0;
}
/* NOLINTEND(clang-analyzer-optin.taint.GenericTaint) */
#else
int main(void) { return 77; }
#endif
