#pragma once

// The border between emulated code and the emulator. Both are built from this text, which needs no headers.

namespace kprof::gen {

enum class MatrixType : char { f16, bf16, tf32, i8 };

struct WgmmaForm {
  MatrixType type;
  int columns;
  bool transposes_a, transposes_b;
};

/// A thread's view of a GPU. A call may not return until other threads have run.
class Machine {
 public:
  using Word = unsigned;
  using Wide = unsigned long long;

  int thread = 0;
  int block = 0;
  int blocks = 0;

  virtual void touch_global(const void* address, int bytes, bool writes) = 0;
  /// The lanes of a warp that pass the same `site` count as one instruction.
  virtual void* touch_shared(Word offset, int bytes, bool writes, int site) = 0;
  virtual void sync_threads() = 0;
  virtual Word shuffle_xor(Word value, int mask) = 0;

  virtual void cp_async(Word offset, const void* source, bool is_inside, int site) = 0;
  virtual void cp_async_commit() = 0;
  virtual void cp_async_wait(int pending) = 0;
  virtual void ldmatrix(Word* fragment, Word offset, bool transposes) = 0;
  virtual void mma(MatrixType type, void* sums, const Word* a, Word b0, Word b1) = 0;

  virtual void mbarrier_init(Word barrier, int arrivals) = 0;
  virtual void mbarrier_arrive(Word barrier, Word expected_bytes) = 0;
  virtual void mbarrier_track_copies(Word barrier) = 0;
  virtual void mbarrier_wait(Word barrier, Word parity) = 0;
  virtual void fence_proxy_async() = 0;
  virtual void tma_load(Word offset, const void* map, Word barrier, int x, int y, int z) = 0;
  virtual void wgmma(WgmmaForm form, void* sums, Wide a, Wide b, bool adds) = 0;
  virtual void wgmma_commit() = 0;
  virtual void wgmma_wait(int pending) = 0;

  /// Where shared memory starts, in the addresses of descriptors.
  static constexpr Word shared_base = 1024;

 protected:
  ~Machine() = default;
};

}  // namespace kprof::gen
