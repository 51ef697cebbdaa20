// cuDNN's graph API, for convolutions, their gradients and pointwise operations. It is as old as can be, so
// it takes handles; the real library is tested with device properties.

#include <cudnn.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>
#include <vector>

#include "tests/bench/stand_ins/device.h"

using namespace kprof::stand_in;
using kprof::gen::Type;

struct cudnnContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
};

namespace {

using Numbers = std::vector<std::int64_t>;
using Place = std::array<std::int64_t, 4>;

struct Descriptor {
  cudnnBackendDescriptorType_t kind;
  enum : std::uint8_t { open, finalised, destroyed } state = open;
  std::map<int, Numbers> attributes;

  const Numbers& all(int name) const {
    require(state == finalised, "a descriptor is not finalised, or was destroyed");
    return attributes.at(name);
  }
  std::int64_t one(int name) const { return all(name).at(0); }
  const Descriptor& part(int name) const { return *std::bit_cast<const Descriptor*>(one(name)); }
};
std::deque<Descriptor> descriptors;

/// An attribute that is not named here is a descriptor.
cudnnBackendAttributeType_t type_of(cudnnBackendAttributeName_t name) {
  switch (name) {
    case CUDNN_ATTR_CONVOLUTION_COMP_TYPE:
    case CUDNN_ATTR_POINTWISE_MATH_PREC:
    case CUDNN_ATTR_TENSOR_DATA_TYPE: return CUDNN_TYPE_DATA_TYPE;
    case CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS:
    case CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS:
    case CUDNN_ATTR_CONVOLUTION_POST_PADDINGS:
    case CUDNN_ATTR_CONVOLUTION_DILATIONS:
    case CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES:
    case CUDNN_ATTR_TENSOR_DIMENSIONS:
    case CUDNN_ATTR_TENSOR_STRIDES:
    case CUDNN_ATTR_TENSOR_UNIQUE_ID:
    case CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT:
    case CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS:
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX:
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE: return CUDNN_TYPE_INT64;
    case CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA:
    case CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA:
    case CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA:
    case CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA:
    case CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA:
    case CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA: return CUDNN_TYPE_FLOAT;
    case CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
    case CUDNN_ATTR_VARIANT_PACK_WORKSPACE: return CUDNN_TYPE_VOID_PTR;
    case CUDNN_ATTR_OPERATIONGRAPH_HANDLE:
    case CUDNN_ATTR_EXECUTION_PLAN_HANDLE: return CUDNN_TYPE_HANDLE;
    case CUDNN_ATTR_CONVOLUTION_CONV_MODE: return CUDNN_TYPE_CONVOLUTION_MODE;
    case CUDNN_ATTR_TENSOR_IS_VIRTUAL: return CUDNN_TYPE_BOOLEAN;
    case CUDNN_ATTR_POINTWISE_MODE: return CUDNN_TYPE_POINTWISE_MODE;
    case CUDNN_ATTR_ENGINEHEUR_MODE: return CUDNN_TYPE_HEUR_MODE;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE: return CUDNN_TYPE_NUMERICAL_NOTE;
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE: return CUDNN_TYPE_BEHAVIOR_NOTE;
    default: return CUDNN_TYPE_BACKEND_DESCRIPTOR;
  }
}

std::size_t checked_size(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) {
  require(type == type_of(name), "an attribute has the wrong type");
  if (type == CUDNN_TYPE_BOOLEAN) return 1;
  return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ||
                 type == CUDNN_TYPE_BACKEND_DESCRIPTOR
             ? 8
             : 4;
}

/// The less exact an engine is, the faster.
constexpr std::array engine_notes{CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
                                  CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
constexpr std::int64_t workspace_bytes = 100;

/// One run of a graph.
class Run {
 public:
  explicit Run(const Descriptor& pack) {
    for (std::size_t i = 0; const std::int64_t id : pack.all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS))
      pointers_[id] = std::bit_cast<void*>(pack.all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(i++));
    require_on_device(std::bit_cast<void*>(pack.one(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)), workspace_bytes);
  }

  void perform(const Descriptor& operation) {
    switch (operation.kind) {
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        return convolve(
            operation,
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC},
            2);
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        return convolve(
            operation,
            {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC},
            0);
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
        return convolve(
            operation,
            {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC},
            1);
      default:
        fill(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC),
             [&](const Place& at) { return pointwise(operation, at); });
    }
  }

 private:
  static void for_each_place(const Numbers& sizes, const std::function<void(const Place&)>& visit) {
    for (std::int64_t i = 0; i < sizes[0] * sizes[1] * sizes[2] * sizes[3]; ++i)
      visit({i / sizes[3] / sizes[2] / sizes[1], i / sizes[3] / sizes[2] % sizes[1], i / sizes[3] % sizes[2],
             i % sizes[3]});
  }

  static Type element_type(const Descriptor& tensor) {
    static const std::map<std::int64_t, Type> types{
        {CUDNN_DATA_HALF, Type::f16}, {CUDNN_DATA_BFLOAT16, Type::bf16}, {CUDNN_DATA_FLOAT, Type::f32}};
    return types.at(tensor.one(CUDNN_ATTR_TENSOR_DATA_TYPE));
  }

  /// An axis of size 1 broadcasts.
  static std::int64_t offset(const Descriptor& tensor, const Place& at) {
    std::int64_t sum = 0;
    for (int i = 0; i < 4; ++i)
      sum += tensor.all(CUDNN_ATTR_TENSOR_DIMENSIONS)[i] == 1
                 ? 0
                 : at[i] * tensor.all(CUDNN_ATTR_TENSOR_STRIDES)[i];
    return sum;
  }

  double element(const Descriptor& tensor, const Place& at) const {
    const std::int64_t id = tensor.one(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    return tensor.one(CUDNN_ATTR_TENSOR_IS_VIRTUAL)
               ? virtuals_.at({id, offset(tensor, at)})
               : read(pointers_.at(id), element_type(tensor), offset(tensor, at));
  }

  void fill(const Descriptor& tensor, const std::function<double(const Place&)>& value_at) {
    const std::int64_t id = tensor.one(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    for_each_place(tensor.all(CUDNN_ATTR_TENSOR_DIMENSIONS), [&](const Place& at) {
      if (tensor.one(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) {
        virtuals_[{id, offset(tensor, at)}] = value_at(at);
      } else {
        write(pointers_.at(id), element_type(tensor), offset(tensor, at), value_at(at));
      }
    });
  }

  /// `names` are those of x, w, y and the convolution. Where elements of the three meet, that of `result`
  /// gains the product of the other two.
  void convolve(const Descriptor& operation, const std::array<int, 4>& names, int result) {
    const auto tensor = [&](int i) -> const Descriptor& { return operation.part(names[i]); };
    const Descriptor& how = operation.part(names[3]);
    require(how.one(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION, "it only correlates");
    const Numbers& image = tensor(0).all(CUDNN_ATTR_TENSOR_DIMENSIONS);
    const Numbers& filters = tensor(1).all(CUDNN_ATTR_TENSOR_DIMENSIONS);
    std::map<Place, double> sums;
    for_each_place(tensor(2).all(CUDNN_ATTR_TENSOR_DIMENSIONS), [&](const Place& at) {
      const std::int64_t group = at[1] / (filters[0] / (image[1] / filters[1]));
      for_each_place({1, filters[1], filters[2], filters[3]}, [&](const Place& tap) {
        Place from{at[0], group * filters[1] + tap[1]};
        for (const int i : {0, 1}) {
          from[2 + i] = at[2 + i] * how.all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)[i] +
                        tap[2 + i] * how.all(CUDNN_ATTR_CONVOLUTION_DILATIONS)[i] -
                        how.all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)[i];
          if (from[2 + i] < 0 || from[2 + i] >= image[2 + i]) return;
        }
        const std::array places{from, Place{at[1], tap[1], tap[2], tap[3]}, at};
        const auto factor = [&](int i) { return element(tensor(i % 3), places[i % 3]); };
        sums[places[result]] += factor(result + 1) * factor(result + 2);
      });
    });
    fill(tensor(result), [&](const Place& at) { return sums[at]; });
  }

  double pointwise(const Descriptor& operation, const Place& at) const {
    const double x = element(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC), at);
    switch (operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR).one(CUDNN_ATTR_POINTWISE_MODE)) {
      case CUDNN_POINTWISE_ADD: return x + element(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), at);
      case CUDNN_POINTWISE_RELU_FWD: return std::max(x, 0.0);
      case CUDNN_POINTWISE_SWISH_FWD: return x / (1 + std::exp(-x));
      default: throw kprof::Error("it has no such pointwise mode");
    }
  }

  std::map<std::int64_t, void*> pointers_;
  std::map<std::pair<std::int64_t, std::int64_t>, double> virtuals_;  // by id and offset
};

cudnnStatus_t checked(const std::function<void()>& call) { return status_of(CUDNN_STATUS_BAD_PARAM, call); }

Descriptor& descriptor_at(void* handle) { return *static_cast<Descriptor*>(handle); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
std::size_t cudnnGetVersion() { return 0; }
const char* cudnnGetErrorString(cudnnStatus_t) { return "refused by the stand-in"; }
std::size_t cudnnGetCudartVersion() { return 13000; }
void cudnnGetLastErrorString(char*, std::size_t) {}
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return checked(require_idle_context);
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return checked([&] { delete handle; });
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return checked([&] { handle->stream = stream; });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, void** handle) {
  return checked([&] { *handle = &descriptors.emplace_back(Descriptor{kind}); });
}
cudnnStatus_t cudnnBackendDestroyDescriptor(void* handle) {
  return checked([&] { descriptor_at(handle).state = Descriptor::destroyed; });
}
/// It lacks GELU, as the real one lacks some graphs.
cudnnStatus_t cudnnBackendFinalize(void* handle) {
  const auto& attributes = descriptor_at(handle).attributes;
  const auto mode = attributes.find(CUDNN_ATTR_POINTWISE_MODE);
  if (mode != attributes.end() && mode->second[0] == CUDNN_POINTWISE_GELU_FWD)
    return CUDNN_STATUS_NOT_SUPPORTED;
  return checked([&] {
    require_idle_context();
    descriptor_at(handle).state = Descriptor::finalised;
  });
}

cudnnStatus_t cudnnBackendSetAttribute(void* handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, std::int64_t count,
                                       const void* values) {
  return checked([&] {
    require(descriptor_at(handle).state == Descriptor::open, "a finalised descriptor cannot change");
    const std::size_t size = checked_size(name, type);
    Numbers& numbers = descriptor_at(handle).attributes[name] = Numbers(count);
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(&numbers[i], static_cast<const char*>(values) + i * size, size);
  });
}

/// Heuristics and configurations hand their graph and their engine's number on to the descriptors that they
/// fill.
cudnnStatus_t cudnnBackendGetAttribute(void* handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, std::int64_t most,
                                       std::int64_t* count, void* values) {
  return checked([&] {
    checked_size(name, type);
    const Descriptor& source = descriptor_at(handle);
    *count = name == CUDNN_ATTR_ENGINEHEUR_RESULTS ? std::min(most, std::ssize(engine_notes)) : 1;
    if (name == CUDNN_ATTR_ENGINECFG_KNOB_CHOICES || name == CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE) *count = 0;
    if (name == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) *static_cast<std::int64_t*>(values) = source.one(name);
    if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)
      *static_cast<std::int64_t*>(values) = workspace_bytes;
    if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE)
      *static_cast<cudnnBackendNumericalNote_t*>(values) =
          engine_notes.at(source.one(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
    for (std::int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < *count; ++i) {
      Descriptor& target = descriptor_at(static_cast<void**>(values)[i]);
      target = {target.kind, Descriptor::finalised, source.attributes};
      target.attributes.try_emplace(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, Numbers{i});
    }
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, void* plan, void* pack) {
  return checked([&] {
    const Descriptor& engine = descriptor_at(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    enqueue(handle->stream, static_cast<float>(4 + 4 * engine.one(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)),
            [&engine, bound = descriptor_at(pack)] {
              Run run(bound);
              for (const std::int64_t operation :
                   engine.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).all(CUDNN_ATTR_OPERATIONGRAPH_OPS))
                run.perform(*std::bit_cast<const Descriptor*>(operation));
            });
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
