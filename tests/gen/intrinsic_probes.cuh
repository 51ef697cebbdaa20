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
  const u32 got[5] = {permute_bytes(own, ~own * 3, own >> 9),
                      mask_and_flip(opaque(own), 0x000F000F, 0x64086408),
                      static_cast<u32>(uniform(thread_index() / 32)),
                      static_cast<u32>(to_int(power_of_two(whole + 8) + 0.5F)),
                      bit_cast<u32>(power_of_two(larger_number(-infinity(), from_bits(0x7FC00000))))};
  dump<5>(y, got);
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
