#include "gen/run/device.h"
#include "os/vendor_library.h"

namespace kprof::gen {

std::unique_ptr<Device> open_gpu() {
  throw MissingTool("this kprof was built without CUDA's headers, and cannot use a GPU",
                    "Install the CUDA toolkit, and build again with -DKPROF_CUDA_ROOT=FOLDER");
}

}  // namespace kprof::gen
