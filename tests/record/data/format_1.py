"""Made format_1.sqlite, against the fake GPU; its `cupti_path` was then cut down to the file's name.

Do not make that file again: it stands for the recordings that users already have.
"""

from fake_cuda import (
    HELPERS,
    capturing,
    copy_to_device,
    init,
    instantiate,
    label,
    launch,
    load_module,
    op,
    replay,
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
    copy_to_device(4096)
with label("Optimizer.step#SGD.step"):
    pass

with capturing() as graph, op("aten::mm", [8, 4], [4, 2]):
    launch("gemm")
replay(instantiate(graph))
with label("Optimizer.step#SGD.step"):
    pass
