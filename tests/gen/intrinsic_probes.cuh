// Each kernel uses one instruction on X, which holds small integers, and writes to Y what its threads got.

template <class T>
INLINE void fill_shared(const T* x, int bytes) {
  for (int at = 16 * thread_index(); at < bytes; at += 16 * 128)
    store_shared(at, load(reinterpret_cast<const Chunk<16>*>(x) + at / 16));
}

INLINE void dump_shared(int* y, int bytes) {
  for (int word = thread_index(); word < bytes / 4; word += 128) store(y + word, load_shared<int>(4 * word));
}

template <int Count, class T>
INLINE void dump(int* y, const T* values) {
  UNROLL for (int i = 0; i < Count; ++i)
    store(y + thread_index() * Count + i, bit_cast<int>(values[i] + 0));
}

template <class T>
INLINE void probe_shuffle(const T* x, int* y) {
  const int own = load(reinterpret_cast<const int*>(x) + thread_index());
  const int got[3] = {shuffle_xor(own, 1), shuffle_xor(own, 2), shuffle_xor(own, 16)};
  dump<3>(y, got);
}

template <class T>
INLINE void probe_conversions(const T* x, int* y) {
  const float value = widen(load(x + thread_index())) * 1.00390625F * (1 << thread_index() % 31);
  const int got[3] = {narrow<f16>(value).bits, narrow<bf16>(value).bits, to_int(value)};
  dump<3>(y, got);
}

/// The power is rounded, since its instruction only promises to be close.
template <class T>
INLINE void probe_bits(const T* x, int* y) {
  const u32 own = (thread_index() + 1) * 0x9E3779B9;
  const float whole = load(x + thread_index());
  const u32 got[6] = {bit_cast<u32>(reciprocal(static_cast<float>(1 << thread_index() % 31))),
                      permute_bytes(own, ~own * 3, own >> 9),
                      mask_and_flip(opaque(own), 0x000F000F, 0x64086408),
                      static_cast<u32>(uniform(thread_index() / 32)),
                      static_cast<u32>(to_int(power_of_two(whole + 8) + 0.5F)),
                      bit_cast<u32>(power_of_two(larger_number(-infinity(), from_bits(0x7FC00000))))};
  dump<6>(y, got);
}

#if PROBED_SM >= 80
template <class T>
INLINE void probe_pairs(const T* x, int* y) {
  const u32* words = reinterpret_cast<const u32*>(x) + 3 * thread_index();
  const u32 got[2] = {narrow_pair<T>(thread_index() * 1.00390625F, -0.1F * thread_index()),
                      fma_pairs<T>(load(words), load(words + 1), load(words + 2))};
  dump<2>(y, got);
}

template <class T>
INLINE void probe_cp_async(const T* x, int* y) {
  cp_async(16 * (127 - thread_index()), reinterpret_cast<const Chunk<16>*>(x) + thread_index(),
           thread_index() % 3 != 0);
  cp_async_commit();
  cp_async_wait<0>();
  sync_threads();
  dump_shared(y, 16 * 128);
}

template <bool Transposes, class T>
INLINE void probe_ldmatrix(const T* x, int* y) {
  fill_shared(x, 16 * 128);
  sync_threads();
  u32 got[4];
  ldmatrix<Transposes>(got, 16 * (thread_index() * 5 % 128));
  dump<4>(y, got);
}

template <class Sum, class T>
INLINE void probe_mma(const T* x, int* y) {
  const u32* words = reinterpret_cast<const u32*>(x) + 6 * thread_index();
  const u32 a[4] = {load(words), load(words + 1), load(words + 2), load(words + 3)};
  Sum sums[4] = {1, 2, 3, 4};
  mma<T>(sums, a, load(words + 4), load(words + 5));
  dump<4>(y, sums);
}
#endif

#if PROBED_SM == 90
/// A box that hangs over two edges.
INLINE void probe_tma(const TensorMap& map, int* y) {
  constexpr u32 bytes = 64 * 128;
  if (thread_index() == 0) {
    mbarrier_init(bytes, 1);
    fence_proxy_async();
    mbarrier_arrive_expecting(bytes, bytes);
    tma_load(0, map, bytes, 16, 8, 1);
  }
  sync_threads();
  mbarrier_wait(bytes, 0);
  dump_shared(y, bytes);
}

/// Windows from the middle of one image to beyond the last, at a tap that reaches the padding on two sides.
INLINE void probe_im2col(const TensorMap& map, int* y) {
  constexpr u32 bytes = 64 * 128;
  if (thread_index() == 0) {
    prefetch_map(map);
    mbarrier_init(bytes, 1);
    fence_proxy_async();
    mbarrier_arrive_expecting(bytes, bytes);
    tma_load_im2col(0, map, bytes, 16, 3, 0, 1, 2, 1);
  }
  sync_threads();
  mbarrier_wait(bytes, 0);
  dump_shared(y, bytes);
}

/// The second block loads a box for both, and the first tells it when it may.
template <bool IsIm2col>
INLINE void probe_multicast(const TensorMap& map, int* y) {
  constexpr u32 bytes = 64 * 128, full = bytes, empty = bytes + 8;
  if (thread_index() == 0) {
    mbarrier_init(full, 1);
    mbarrier_init(empty, 1);
    fence_proxy_async();
  }
  sync_threads();
  sync_cluster();
  follow_earlier_kernel();
  if (thread_index() == 0) mbarrier_arrive_expecting(full, bytes);
  if (thread_index() == 0 && block_index() == 0) mbarrier_arrive_in(1, empty);
  if (thread_index() == 0 && block_index() == 1) {
    mbarrier_wait(empty, 0);
    IsIm2col ? tma_load_im2col<2>(0, map, full, 16, 3, 0, 1, 2, 1) : tma_load<2>(0, map, full, 16, 8, 1);
  }
  mbarrier_wait(full, 0);
  dump_shared(y + block_index() * bytes / 4, bytes);
  sync_cluster();
}

template <class T>
INLINE void probe_stmatrix(const T* x, int* y) {
  stmatrix(16 * (thread_index() * 5 % 128),
           load(reinterpret_cast<const Chunk<16>*>(x) + thread_index()).words);
  sync_threads();
  dump_shared(y, 16 * 128);
}

/// A box that hangs over two edges. The map is of Y.
template <class T>
INLINE void probe_tma_store(const T* x, const TensorMap& map) {
  fill_shared(x, 64 * 128);
  fence_proxy_async();
  sync_threads();
  if (thread_index() > 0) return;
  tma_store(map, 0, 16, 8, 1);
  tma_store_wait<0>();
}

/// The first block passes words on to the second.
template <class T>
INLINE void probe_flags(const T* x, int* y) {
  u32* const passed = reinterpret_cast<u32*>(y) + 4 * thread_index();
  u64* const flag = reinterpret_cast<u64*>(y + 512) + thread_index();
  if (block_index() == 0) {
    store_in_l2(passed,
                bit_cast<Items<int, 4>>(load(reinterpret_cast<const Chunk<16>*>(x) + thread_index())).at);
    return set_flag(flag, 0x12345678'00000000 + thread_index());
  }
  wait_for_flag(flag, 0x12345678'00000000 + thread_index());
  int got[4];
  load_from_l2(got, passed);
  dump<4>(y + 1024, got);
}

/// B has two panels, so that both strides of a descriptor count.
template <class Sum, bool Transposes, class T>
INLINE void probe_wgmma(const T* x, int* y) {
  fill_shared(x, 192 * 128);
  fence_proxy_async();
  sync_threads();
  const auto describe = [](u32 offset) {
    const u64 start = (shared_address(offset) + (Transposes ? 2048 : 32)) >> 4;
    return start | (Transposes ? 512ULL : 1ULL) << 16 | 64ULL << 32 | 1ULL << 62;
  };
  Sum sums[16][4];
  wgmma_fence();
  Wgmma<T, 128, Transposes, Transposes>::multiply(sums, describe(0), describe(64 * 128), false);
  wgmma_commit();
  wgmma_wait<0>();
  UNROLL for (int i = 0; i < 64; ++i)
    pin(sums[i / 4][i % 4]);
  dump<64>(y, sums[0]);
}
#endif
