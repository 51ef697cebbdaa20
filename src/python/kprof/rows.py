"""The types of rows. The `--help` of `kprof report`, `whatif` and `diff` says what each column means.

A row has the columns of its view, or those that `columns` names. An unknown figure is None, never 0.
docs/write_reference.py writes this file from the program's own columns.
"""

from typing import TypedDict


class Row(TypedDict, total=False):
    kind: str | None
    kernel: str | None
    op: str | None
    caller: str | None
    op_class: str | None
    family: str | None
    params: str | None
    dtype: str | None
    output: str | None
    direction: str | None
    module: str | None
    source: str | None
    range: str | None
    call_id: int
    calls: int
    launches: int
    start_ns: int | None
    duration_ns: int
    share: float | None
    modelled_share: float | None
    attribution: str | None
    status: str | None
    reason: str | None
    flops: int | None
    bytes: int | None
    accuracy: str | None
    tflops: float | None
    gbytes_per_s: float | None
    bound: str | None
    efficiency: float | None
    above_limit: str | None
    tensor_core: str | None
    tensor_core_evidence: str | None
    tensor_core_share: float | None
    message_bytes: int | None
    alg_gbytes_per_s: float | None
    bus_gbytes_per_s: float | None
    tree_ns: int | None
    tree_share: float | None
    tree_efficiency: float | None
    forward_ns: int | None
    backward_ns: int | None
    recompute_ns: int | None
    forward_flops: int | None
    backward_flops: int | None
    wall_ns: int | None
    mfu: float | None
    hfu: float | None
    device: int | None
    stream: int | None
    grid: str | None
    block: str | None
    registers: int | None
    shared_bytes: int | None
    occupancy: float | None
    graph: int | None
    graph_node: int | None
    rank: int | None
    step: int | None
    process: int | None
    thread: int | None
    file: str | None
    exposed_ns: int | None
    warm_up: str | None
    compute_ns: int | None
    communication_ns: int | None
    copy_ns: int | None
    idle_ns: int | None
    idle_launch_ns: int | None
    idle_sync_ns: int | None
    idle_data_ns: int | None
    idle_host_ns: int | None
    idle_other_ns: int | None
    peak_allocated_bytes: int | None
    peak_reserved_bytes: int | None
    wait_ns: int | None
    late_ns: int | None
    straggler: str | None
    phase: str | None
    slow: str
    whole: str
    unknown_ns: int | None
    mfu_accuracy: str | None
    mean_call_ns: int | None
    launch_wait_ns: int | None
    overlap_ns: int | None
    prefill_tokens: int | None
    decode_tokens: int | None
    tokens_per_s: float | None
    floor_ns: int | None
    mbu: float | None
    repeats: int | None
    slack_ns: int | None
    measured_flops: int | None
    measured_bytes: int | None
    flops_ratio: float | None
    bytes_ratio: float | None
    measured_share: float | None


class Finding(TypedDict, total=False):
    rule: str
    title: str
    saving_ns: int | None
    saving_share: float | None
    evidence: str
    change: str
    module: str | None
    source: str | None
    range: str | None
    files: int
    cumulative_ns: int | None
    cumulative_share: float | None
    whatif: str
    reason: str | None


class Idle(TypedDict, total=False):
    cause: str
    culprit: str | None
    idle_ns: int
    share: float
    gaps: int
    source: str | None
    module: str | None


class PathRow(TypedDict, total=False):
    kind: str
    name: str | None
    path_ns: int
    share: float
    rank: int | None


class Prediction(TypedDict, total=False):
    change: str | None
    measured_ns: int
    replayed_ns: int
    predicted_ns: int | None
    change_ns: int | None
    speedup: float | None
    bound_before: str | None
    bound_after: str | None
    steps: int
    inferred_share: float | None
    rough: str
    reason: str | None


class Change(TypedDict, total=False):
    scope: str
    op_class: str | None
    params: str | None
    direction: str | None
    module: str | None
    family: str | None
    verdict: str | None
    before_ns: int
    after_ns: int
    change_ns: int | None
    change: float | None
    noise_ns: int | None
    calls_before: float | None
    calls_after: float | None
    kernels_before: str | None
    kernels_after: str | None
    remark: str | None
    kernel: str | None


class MemoryRow(TypedDict, total=False):
    file: str
    rank: int | None
    device: int | None
    kind: str
    module: str | None
    op: str | None
    source: str | None
    live_bytes: int
    share: float
    blocks: int | None
    before_trace_bytes: int
    weights_bytes: int
    optimizer_state_bytes: int
    gradients_bytes: int
    other_bytes: int
    activations_bytes: int
    temporaries_bytes: int
    step: int
    peak_bytes: int
    reserved_bytes: int | None
    end_bytes: int | None
    growth_bytes: int | None
    capacity_bytes: int | None
    peak_step: int | None
    failed_bytes: int | None
    segments: int | None
    segments_bytes: int | None
    in_use_bytes: int | None


class MemoryFinding(TypedDict, total=False):
    rule: str
    title: str
    saving_bytes: int | None
    cost_ns: int | None
    evidence: str
    change: str
    module: str | None
    source: str | None
