"""Made format_2.sqlite, with --memory and against the fake GPU. Its `cupti_path` is cut to the name.

Do not make that file again: it stands for the recordings that users already have.
"""

import ctypes

from fake_cuda import (
    COMMAND_BUFFER_FULL,
    HELPERS,
    capturing,
    copy_to_device,
    gpu_time,
    init,
    instantiate,
    label,
    launch,
    load_module,
    memset,
    op,
    overhead,
    record_event,
    replay,
    sync_event,
    wait_for_event,
)

init()
load_module((HELPERS / "sm_90a.cubin").read_bytes().replace(b".text.plain_f16\0", b".text.gemm\0\0\0\0\0\0"))
tensors = (
    '[{"dtype":"f16","shape":[64,32],"strides":[32,1]},{"dtype":"f16","shape":[32,16],"strides":[1,32]}]'
)
fields = f'"sequence":5,"forward_thread":1,"source":"train.py:7","args":{tensors}'

with label('{"kprof":1,"module":"Net.head"}'), label(f'{{"kprof":1,"op":"aten::mm",{fields}}}'):
    launch("gemm")
with label("load"):
    copy_to_device(4096, stream=9)
    record_event(1000, 9), wait_for_event(0, 1000), sync_event(1000)
    overhead(COMMAND_BUFFER_FULL, 2, gpu_time(), gpu_time())
    report_memory = ctypes.CDLL(None)._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
    report_memory(*map(ctypes.c_int64, [1 << 40, 4096, 4096, 2 << 20]), 1)
ctypes.CDLL("libnccl.so.2").ncclSend(None, ctypes.c_size_t(5), 7, 3, None, None)
with label("Optimizer.step#SGD.step"):
    pass

with capturing() as graph, op("aten::mm", [8, 4], [4, 2]):
    memset(64)
    launch("gemm")
replay(instantiate(graph))
with label("Optimizer.step#SGD.step"):
    pass
