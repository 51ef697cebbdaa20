// The receiving end of NVTX. Each library that contains NVTX hands over its own table of function slots.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "record/preload/nvtx_payloads.h"
#include "record/preload/session.h"

namespace kprof::record {
namespace {

// Handles of domains and registered strings both point at an interned std::string. The default domain is
// null.

struct Registry {
  Mutex mutex;
  std::set<std::string, std::less<>> strings;
  NvtxPayloads payloads;
  pthread_key_t stacks{};
};

using Stacks = std::map<nvtxDomainHandle_t, std::vector<RangeId>>;

// It is in use until the last thread ends. It is not made at its first use: a child that another thread
// forked meanwhile would wait for ever for that to finish.
Registry& registry = []() -> Registry& {
  auto* made = new Registry;
  pthread_key_create(&made->stacks, [](void* stacks) { delete static_cast<Stacks*>(stacks); });
  // Nor must a child inherit the lock from a thread that it does not have.
  pthread_atfork([] { registry.mutex.lock(); }, [] { registry.mutex.unlock(); },
                 [] { registry.mutex.unlock(); });
  return *made;
}();

const std::string* intern(std::string_view text) {
  const std::scoped_lock lock(registry.mutex);
  return &*registry.strings.emplace(text).first;
}

std::string_view text_behind(const void* handle) {
  return handle ? std::string_view(*static_cast<const std::string*>(handle)) : std::string_view();
}

std::string_view text_of(const char* text) { return text ? text : ""; }

std::string text_of(const wchar_t* text) {
  std::string utf8;
  for (; text && *text != 0; ++text) {
    const auto code = std::bit_cast<std::uint32_t>(*text);
    const int tail = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
    utf8 += static_cast<char>((tail == 0 ? 0 : 0xFF80 >> tail) | code >> (6 * tail));
    for (int i = tail - 1; i >= 0; --i) utf8 += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
  }
  return utf8;
}

std::string text_of(const nvtxEventAttributes_t* event) {
  switch (event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII: return std::string(text_of(event->message.ascii));
    case NVTX_MESSAGE_TYPE_UNICODE: return text_of(event->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED: return std::string(text_behind(event->message.registered));
    default: return {};
  }
}

/// This thread's pushed ranges. A thread_local with a destructor would be gone before the program's own
/// destructors pop their ranges; thread-specific data outlives those.
std::vector<RangeId>& stack_of(nvtxDomainHandle_t domain) {
  if (!pthread_getspecific(registry.stacks)) pthread_setspecific(registry.stacks, new Stacks);
  return (*static_cast<Stacks*>(pthread_getspecific(registry.stacks)))[domain];
}

/// A message that is nothing but payloads.
struct Payloads {
  nvtxDomainHandle_t domain;
  std::span<const NvtxPayload> items;
};

std::string text_of(const Payloads& payloads) {
  const std::scoped_lock lock(registry.mutex);
  return registry.payloads.name_of(payloads.domain, payloads.items);
}

std::span<const NvtxPayload> payloads_of(const void* /*text*/) { return {}; }
std::span<const NvtxPayload> payloads_of(const Payloads& payloads) { return payloads.items; }

std::span<const NvtxPayload> payloads_of(const nvtxEventAttributes_t* event) {
  constexpr auto extended = static_cast<std::int32_t>(0xDFBD0009);
  if (!event || event->payloadType != extended || event->payload.ullValue == 0 || event->reserved0 < 0)
    return {};
  return {std::bit_cast<const NvtxPayload*>(event->payload.ullValue),
          static_cast<std::size_t>(event->reserved0)};
}

/// Empty unless they describe one.
std::string read_collective(nvtxDomainHandle_t domain, std::span<const NvtxPayload> payloads) {
  if (payloads.empty() || text_behind(domain) != "NCCL") return {};
  const std::scoped_lock lock(registry.mutex);
  const std::optional<Collective> collective = registry.payloads.read_nccl(domain, payloads);
  return collective ? collective->json() : "";
}

template <typename Message>
void mark(nvtxDomainHandle_t domain, Message message) {
  guarded([&](Session& session) {
    if (!session.is_over()) session.mark({text_of(message), text_behind(domain)});
  });
}

template <typename Message>
nvtxRangeId_t start(nvtxDomainHandle_t domain, Message message) {
  return guarded([&](Session& session) -> RangeId {
    if (session.is_over()) return 0;
    return session.begin_range(
        {text_of(message), text_behind(domain), read_collective(domain, payloads_of(message))});
  });
}

void end(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) { guarded(&Session::end_range, id); }

constexpr int no_depth = -1;

/// Pushing and popping return the range's depth, from 0. NVTX wants a negative number for any failure.
template <typename Message>
int push(nvtxDomainHandle_t domain, Message message) {
  return guarded([&](Session& /*session*/) -> std::optional<int> {
           std::vector<RangeId>& stack = stack_of(domain);
           stack.push_back(start(domain, message));
           return static_cast<int>(stack.size() - 1);
         })
      .value_or(no_depth);
}

int pop(nvtxDomainHandle_t domain) {
  return guarded([&](Session& session) -> std::optional<int> {
           std::vector<RangeId>& stack = stack_of(domain);
           if (stack.empty()) return std::nullopt;
           session.end_range(stack.back());
           stack.pop_back();
           return static_cast<int>(stack.size());
         })
      .value_or(no_depth);
}

template <typename Message>
const void* register_string(nvtxDomainHandle_t /*domain*/, Message message) {
  return guarded([&](Session& /*session*/) { return intern(text_of(message)); });
}

/// `Function` without its first parameter, the domain.
template <auto Function>
constexpr auto in_default_domain =
    []<typename Result, typename... Parameters>(Result (*)(nvtxDomainHandle_t, Parameters...)) {
      return +[](Parameters... arguments) { return Function(nullptr, arguments...); };
    }(Function);

/// A function that fills one of the module's slots, if the client has it.
auto slot_setter(const NvtxExportTableCallbacks& client, NvtxCallbackModule module) {
  NvtxFunctionTable slots = nullptr;
  unsigned size = 0;
  if (client.GetModuleFunctionTable(module, &slots, &size) == 0) size = 0;
  return [=](unsigned slot, auto* function) {
    if (slot < size && slots[slot]) *slots[slot] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
}

void fill_slots(const NvtxExportTableCallbacks& client) {
  using Ascii = const char*;
  using Wide = const wchar_t*;
  using Attributes = const nvtxEventAttributes_t*;

  const auto set_core = slot_setter(client, NVTX_CB_MODULE_CORE);
  set_core(NVTX_CBID_CORE_MarkA, in_default_domain<mark<Ascii>>);
  set_core(NVTX_CBID_CORE_MarkW, in_default_domain<mark<Wide>>);
  set_core(NVTX_CBID_CORE_MarkEx, in_default_domain<mark<Attributes>>);
  set_core(NVTX_CBID_CORE_RangeStartA, in_default_domain<start<Ascii>>);
  set_core(NVTX_CBID_CORE_RangeStartW, in_default_domain<start<Wide>>);
  set_core(NVTX_CBID_CORE_RangeStartEx, in_default_domain<start<Attributes>>);
  set_core(NVTX_CBID_CORE_RangeEnd, in_default_domain<end>);
  set_core(NVTX_CBID_CORE_RangePushA, in_default_domain<push<Ascii>>);
  set_core(NVTX_CBID_CORE_RangePushW, in_default_domain<push<Wide>>);
  set_core(NVTX_CBID_CORE_RangePushEx, in_default_domain<push<Attributes>>);
  set_core(NVTX_CBID_CORE_RangePop, in_default_domain<pop>);

  const auto set_domains = slot_setter(client, NVTX_CB_MODULE_CORE2);
  set_domains(NVTX_CBID_CORE2_DomainMarkEx, mark<Attributes>);
  set_domains(NVTX_CBID_CORE2_DomainRangeStartEx, start<Attributes>);
  set_domains(NVTX_CBID_CORE2_DomainRangeEnd, end);
  set_domains(NVTX_CBID_CORE2_DomainRangePushEx, push<Attributes>);
  set_domains(NVTX_CBID_CORE2_DomainRangePop, pop);
  set_domains(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<Ascii>);
  set_domains(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<Wide>);
  set_domains(NVTX_CBID_CORE2_DomainCreateA, in_default_domain<register_string<Ascii>>);
  set_domains(NVTX_CBID_CORE2_DomainCreateW, in_default_domain<register_string<Wide>>);
}

/// As nvtxExtTypes.h has them.
struct ExtensionSlots {
  std::size_t id;
  std::size_t count;
  std::intptr_t* functions;
};
struct Extension {
  std::uint16_t nvtx_version;
  std::uint16_t size;
  std::uint16_t module;
  std::uint16_t compatibility;
  std::size_t segment_count;
  ExtensionSlots* segments;
};

/// The payload extension has its own calls to begin and end ranges. NCCL ends the range of a new communicator
/// with one.
void fill_slots(const Extension& client) {
  constexpr std::uint16_t payload_module = 2;
  if (client.module != payload_module || client.segment_count == 0) return;
  const auto set = [&slots = client.segments[0]](std::size_t slot, auto function) {
    if (slot < slots.count) slots.functions[slot] = reinterpret_cast<std::intptr_t>(+function);
  };
  using Domain = nvtxDomainHandle_t;
  using Items = const NvtxPayload*;

  // Other releases of the extension may lay their schemas out differently.
  if (client.compatibility == 0x0103 || client.compatibility == 0x0104) {
    set(0, [](Domain domain, const NvtxSchema* schema) {
      return guarded([&](Session& /*session*/) {
        const std::scoped_lock lock(registry.mutex);
        return schema ? registry.payloads.add_schema(domain, *schema) : 0;
      });
    });
  }
  set(2,
      [](Domain domain, Items items, std::size_t count) { mark(domain, Payloads{domain, {items, count}}); });
  set(3, [](Domain domain, Items items, std::size_t count) {
    return push(domain, Payloads{domain, {items, count}});
  });
  set(4, [](Domain domain, Items items, std::size_t count) {
    guarded([&](Session& /*session*/) { read_collective(domain, {items, count}); });
    return pop(domain);
  });
  set(5, [](Domain domain, Items items, std::size_t count) {
    return start(domain, Payloads{domain, {items, count}});
  });
  set(6, [](Domain domain, nvtxRangeId_t id, Items /*items*/, std::size_t /*count*/) { end(domain, id); });
}

}  // namespace
}  // namespace kprof::record

/// It always succeeds, since a failure would make the client unload the recorder.
// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name
extern "C" int InitializeInjectionNvtxExtension(const void* extension) {
  if (extension && kprof::record::the_session)
    kprof::record::fill_slots(*static_cast<const kprof::record::Extension*>(extension));
  return 1;
}

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* client = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (!client || !kprof::record::the_session) return 0;
  if (const auto* versions =
          static_cast<const NvtxExportTableVersionInfo*>(export_table(NVTX_ETID_VERSIONINFO)))
    versions->SetInjectionNvtxVersion(NVTX_VERSION);
  kprof::record::fill_slots(*client);
  return 1;
}
