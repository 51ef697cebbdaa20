#pragma once

// The border between emulated code and the emulator. Both are built from this text, which needs no headers.

namespace kprof::gen {

enum class MatrixType : char { f16, bf16, tf32, i8, e4m3, e5m2 };

struct WgmmaForm {
  MatrixType type;
  int columns;
  bool transposes_a, transposes_b;
};

/// Where a box starts in its tensor. Only im2col has a fourth coordinate, and a tap's offsets along x and y.
struct BoxPlace {
  int rank;
  int corner[4];
  int tap[2];
};

/// A thread's view of a GPU. A call may not return until other threads have run.
class Machine {
 public:
  using Word = unsigned;
  using Wide = unsigned long long;

  int thread = 0;  ///< Within its block.
  int block = 0;
  int blocks = 0;

  virtual void touch_global(const void* address, int bytes, bool writes) = 0;
  /// The lanes of a warp that pass the same `site` count as one instruction.
  virtual void* touch_shared(Word offset, int bytes, bool writes, int site) = 0;
  virtual void sync_threads() = 0;
  virtual void sync_cluster() = 0;
  virtual void wait_for_flag(const Wide* flag, Wide value) = 0;
  virtual Word shuffle_xor(Word value, int mask) = 0;

  virtual void cp_async(Word offset, const void* source, bool is_inside, int site) = 0;
  virtual void cp_async_commit() = 0;
  virtual void cp_async_wait(int pending) = 0;
  virtual void ldmatrix(Word* fragment, Word offset, bool transposes) = 0;
  virtual void stmatrix(Word offset, const Word* fragment) = 0;
  virtual void mma(MatrixType type, void* sums, const Word* a, Word b0, Word b1) = 0;

  virtual void mbarrier_init(Word barrier, int arrivals) = 0;
  virtual void mbarrier_arrive(Word barrier, Word expected_bytes) = 0;
  virtual void mbarrier_arrive_in(int rank, Word barrier) = 0;
  virtual void mbarrier_track_copies(Word barrier) = 0;
  virtual void mbarrier_wait(Word barrier, Word parity) = 0;
  virtual void fence_proxy_async() = 0;
  virtual void tma_load(Word offset, const void* map, Word barrier, BoxPlace place, int blocks_reached) = 0;
  virtual void tma_store(const void* map, Word offset, BoxPlace place) = 0;
  virtual void tma_store_wait(int pending) = 0;
  virtual void wgmma(WgmmaForm form, void* sums, Wide a, Wide b, bool adds) = 0;
  virtual void wgmma_commit() = 0;
  virtual void wgmma_wait(int pending) = 0;

  /// Where shared memory starts, in the addresses of descriptors.
  static constexpr Word shared_base = 1024;

 protected:
  ~Machine() = default;
};

}  // namespace kprof::gen
