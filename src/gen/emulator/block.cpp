#include "gen/emulator/block.h"

#include <cstring>
#include <memory>

#include "core/error.h"
#include "gen/emulator/matrices.h"

namespace kprof::gen {
namespace {

constexpr int chunk = SharedMemory::chunk;

/// Asynchronous operations in the order of their issue, cut into groups by commits.
class Queue {
 public:
  void add(std::function<void()> operation, bool runs_at_once) {
    operations_.push_back(std::move(operation));
    if (runs_at_once) complete(issued());
  }
  void commit() { groups_.push_back(issued()); }

  std::size_t issued() const { return completed_ + operations_.size(); }
  /// How many operations must be complete for only `pending` groups to be left.
  std::size_t needed_for(std::size_t pending) const {
    return groups_.size() > pending ? groups_[groups_.size() - 1 - pending] : 0;
  }
  bool has_completed(std::size_t count) const { return completed_ >= count; }
  void complete(std::size_t count) {
    for (; completed_ < count; ++completed_, operations_.pop_front()) operations_.front()();
  }

 private:
  std::deque<std::function<void()>> operations_;
  std::vector<std::size_t> groups_;
  std::size_t completed_ = 0;
};

/// A phase ends when no arrivals and no bytes are left to wait for.
struct Barrier {
  int arrivals = 0;
  int pending = 0;
  std::int64_t bytes = 0;
  unsigned parity = 0;

  void update(int arrived, std::int64_t more_bytes) {
    pending -= arrived;
    bytes += more_bytes;
    if (pending < 0) throw Error("an mbarrier gets more arrivals than it counts");
    if (pending == 0 && bytes == 0) *this = {arrivals, arrivals, 0, parity ^ 1};
  }
};

class Block final : public Machine {
 public:
  Block(Threads& threads, const BlockSetting& setting, BankCounts& counts)
      : threads_(threads), setting_(setting), shared_(setting.shared_bytes, counts) {
    block = setting.block;
    blocks = setting.blocks;
  }

  void touch_global(const void* address, int bytes, bool writes) override {
    check_global(setting_.regions, address, bytes, writes);
  }

  void* touch_shared(Word offset, int bytes, bool writes, int site) override {
    shared_.note_access(thread, site, offset, bytes);
    return writes ? shared_.write(offset, bytes) : shared_.at(offset, bytes);
  }

  void sync_threads() override { threads_.meet_block(); }

  Word shuffle_xor(Word value, int mask) override {
    threads_.meet_warp("a shuffle", &value, [mask](const Threads::Brought& lanes) {
      for (int lane = 0; lane < warp_size; ++lane) {
        if (lane < (lane ^ mask))
          std::swap(*static_cast<Word*>(lanes[lane]), *static_cast<Word*>(lanes[lane ^ mask]));
      }
    });
    return value;
  }

  void cp_async(Word offset, const void* source, bool is_inside, int site) override {
    if (is_inside) touch_global(source, chunk, false);
    shared_.note_access(thread, site, offset, chunk);
    const auto copy = [=, this] {
      std::byte* target = shared_.write(offset, chunk);
      is_inside ? std::memcpy(target, source, chunk) : std::memset(target, 0, chunk);
    };
    copies_[thread].add(copy, setting_.timing == Timing::early);
  }
  void cp_async_commit() override { copies_[thread].commit(); }
  void cp_async_wait(int pending) override { copies_[thread].complete(copies_[thread].needed_for(pending)); }

  void ldmatrix(Word* fragment, Word offset, bool transposes) override {
    LdmatrixLane own{fragment, offset};
    threads_.meet_warp("ldmatrix", &own,
                       [&](const Threads::Brought& lanes) { gen::ldmatrix(shared_, lanes, transposes); });
  }

  void mma(MatrixType type, void* sums, const Word* a, Word b0, Word b1) override {
    MmaLane own{sums, a, {b0, b1}};
    threads_.meet_warp("mma", &own, [&](const Threads::Brought& lanes) { gen::mma(type, lanes); });
  }

  void mbarrier_init(Word barrier, int arrivals) override {
    shared_.at(barrier, sizeof(Wide));
    barriers_[barrier] = {arrivals, arrivals};
  }
  void mbarrier_arrive(Word barrier, Word expected_bytes) override {
    barrier_at(barrier).update(1, expected_bytes);
  }

  void mbarrier_track_copies(Word barrier) override {
    Queue& queue = copies_[thread];
    if (queue.has_completed(queue.issued())) return;
    Barrier& state = barrier_at(barrier);
    state.update(-1, 0);
    threads_.defer([&queue, &state, count = queue.issued()] {
      queue.complete(count);
      state.update(1, 0);
    });
  }

  void mbarrier_wait(Word barrier, Word parity) override {
    threads_.wait_until([&state = barrier_at(barrier), parity] { return state.parity != parity; },
                        "an mbarrier");
  }

  void fence_proxy_async() override { shared_.fence(); }

  void tma_load(Word offset, const void* map, Word barrier, int x, int y, int z) override {
    if (offset % 128 != 0) throw Error("TMA's target is not a multiple of 128 bytes");
    const auto load = [=, this, &state = barrier_at(barrier),
                       source = std::make_shared<EmulatedMap>(*static_cast<const EmulatedMap*>(map))] {
      state.update(0, -copy_box(offset, *source, {x, y, z}));
    };
    setting_.timing == Timing::late ? threads_.defer(load) : load();
  }

  void wgmma(WgmmaForm form, void* sums, Wide a, Wide b, bool adds) override {
    threads_.meet_warp("wgmma", sums, [&](const Threads::Brought& lanes) {
      issue({form, lanes, a, b, adds, thread / warp_size % 4 * 16});
    });
  }

  void wgmma_commit() override {
    threads_.meet_warp("wgmma.commit_group", nullptr, [&](const Threads::Brought&) { products().commit(); });
  }

  void wgmma_wait(int pending) override {
    Queue& queue = products();
    const std::size_t count = queue.needed_for(pending);
    const auto complete = [&queue, count] { queue.complete(count); };
    threads_.meet_warp("wgmma.wait_group", nullptr, [&](const Threads::Brought&) {
      if (!queue.has_completed(count)) threads_.defer(complete);
    });
    threads_.wait_until([&queue, count] { return queue.has_completed(count); }, "wgmma.wait_group");
  }

 private:
  Queue& products() { return products_[thread / warp_size]; }

  void issue(const WarpWgmma& instruction) {
    products().add([this, instruction] { gen::wgmma(shared_, instruction); },
                   setting_.timing == Timing::early);
  }

  Barrier& barrier_at(Word offset) {
    const auto found = barriers_.find(offset);
    if (found == barriers_.end())
      throw Error("no mbarrier was initialised at byte {} of shared memory", offset);
    return found->second;
  }

  /// What lies outside the tensor becomes 0, and still counts. Returns the bytes.
  std::int64_t copy_box(Word offset, const EmulatedMap& source, std::array<std::int64_t, 3> corner) {
    const auto& [buffer, byte_offset, size, extents, strides, box] = source.map;
    const auto is_within = [&](std::size_t axis, std::int64_t step) {
      return corner[axis] + step >= 0 && corner[axis] + step < source.map.extents[axis];
    };
    for (int line = 0; line < box[1]; ++line) {
      for (int item = 0; item < box[0]; ++item) {
        std::byte* target = shared_.at(swizzle(offset + 128 * line + size * item), size);
        std::memset(target, 0, size);
        if (!is_within(0, item) || !is_within(1, line) || !is_within(2, 0)) continue;
        const std::byte* element = source.start + (corner[0] + item) * size +
                                   (corner[1] + line) * strides[0] + corner[2] * strides[1];
        touch_global(element, size, false);
        std::memcpy(target, element, size);
      }
    }
    return std::int64_t{size} * box[0] * box[1];
  }

  Threads& threads_;
  BlockSetting setting_;
  SharedMemory shared_;
  std::map<int, Queue> copies_;    // by thread
  std::map<int, Queue> products_;  // by warp
  std::map<Word, Barrier> barriers_;
};

}  // namespace

void run_block(Threads& threads, const BlockSetting& setting, BankCounts& counts,
               const std::function<void(Machine&)>& kernel) {
  Block block(threads, setting, counts);
  try {
    threads.run([&] { kernel(block); }, block.thread);
  } catch (const Error& error) {
    throw Error("block {}: {}", setting.block, error.what());
  }
}

}  // namespace kprof::gen
