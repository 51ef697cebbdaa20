// Kernels of 128 threads that use the runtime's layouts. X holds what belongs in shared memory.

template <class T, bool IsDepthMajor>
struct Side {
  using Element = T;
  static constexpr bool is_depth_major = IsDepthMajor;
};

INLINE void fetch_tile(const u32* x) {
  for (int i = thread_index(); i < 128 * 32; i += 128) store_shared(4 * i, load(x + i));
  fence_proxy_async();
  sync_threads();
}

/// Each thread has 64 words of Y.
template <int Count, class T>
INLINE void report(u32* y, const T* values) {
  UNROLL for (int i = 0; i < Count; ++i)
    store(y + 64 * thread_index() + i, bit_cast<u32>(values[i]));
}

/// A thread stands for a line.
INLINE void probe_swizzle(const u32* /*x*/, u32* y) {
  u32 places[8];
  UNROLL for (int chunk = 0; chunk < 8; ++chunk)
    places[chunk] = swizzled(thread_index(), chunk);
  report<8>(y, places);
}

/// A thread stands for a step of 16 KiB, a panel and a quarter.
INLINE void probe_descriptors(const u32* /*x*/, u32* y) {
  const u32 step = thread_index() / 8 % 14 << 14;
  const int row = thread_index() / 4 % 2 * 64;
  const u64 along = descriptor<Side<f16, true>>(step, row, thread_index() % 4);
  const u64 across = descriptor<Side<f16, false>>(step, row, thread_index() % 4);
  const u32 words[5] = {static_cast<u32>(across), static_cast<u32>(across >> 32), static_cast<u32>(along),
                        static_cast<u32>(along >> 32), shared_address(step)};
  report<5>(y, words);
}

/// A thread names the 16 bytes of its own number.
INLINE void probe_ldmatrix(const u32* x, u32* y) {
  fetch_tile(x);
  u32 fragments[2][4];
  ldmatrix<false>(fragments[0], 16 * thread_index());
  ldmatrix<true>(fragments[1], 16 * thread_index());
  report<4>(y, fragments[0]);
  report<4>(y + 4, fragments[1]);
}

INLINE void probe_stmatrix(const u32* x, u32* y) {
  stmatrix(16 * thread_index(), load(reinterpret_cast<const Chunk<16>*>(x) + thread_index()).words);
  sync_threads();
  report<4>(y, load_shared<Chunk<16>>(16 * thread_index()).words);
}

/// Warp w takes the w-th quarter of the depth, with A from row 80 and B from row 32.
template <class X, class Sum>
INLINE void probe_mma(const u32* x, u32* y) {
  fetch_tile(x);
  u32 a[4];
  u32 b[4];
  load_fragment<X, true>(a, 0, 80, thread_index() / 32);
  load_fragment<X, false>(b, 0, 32, thread_index() / 32);
  Sum sums[4] = {};
  mma<typename X::Element>(sums, a, b[0], b[1]);
  report<4>(y, sums);
  report<4>(y + 4, a);
  report<4>(y + 8, b);
}

/// The tile's second panel by the whole tile.
template <class X, class Sum>
INLINE void probe_wgmma(const u32* x, u32* y) {
  fetch_tile(x);
  Sum sums[16][4];
  wgmma_fence();
  UNROLL for (int quarter = 0; quarter < 4; ++quarter) {
    Wgmma<typename X::Element, 128, !X::is_depth_major, !X::is_depth_major>::multiply(
        sums, descriptor<X>(0, 64, quarter), descriptor<X>(0, 0, quarter), quarter > 0);
  }
  wgmma_commit();
  wgmma_wait<0>();
  UNROLL for (int i = 0; i < 16; ++i) {
    for (Sum& sum : sums[i]) pin(sum);
    report<4>(y + 4 * i, sums[i]);
  }
}
