#include "gen/emulator/cluster.h"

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

  void wait(std::size_t pending) { complete(needed_for(pending)); }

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
  bool is_seen = true;  ///< Whether a thread has waited for the last phase that ended.

  void update(int arrived, std::int64_t more_bytes) {
    pending -= arrived;
    bytes += more_bytes;
    if (pending < 0) throw Error("an mbarrier gets more arrivals than it counts");
    if (pending > 0 || bytes != 0) return;
    if (!is_seen) throw Error("an mbarrier ends a phase, and no thread has waited for the one before");
    *this = {arrivals, arrivals, 0, parity ^ 1, false};
  }
};

struct Block {
  SharedMemory shared;
  std::map<int, Queue> copies, stores;  // by thread
  std::map<int, Queue> products;        // by warp
  std::map<Machine::Word, Barrier> barriers;
  bool has_met_cluster = false;

  Barrier& barrier_at(Machine::Word offset) {
    const auto found = barriers.find(offset);
    if (found == barriers.end())
      throw Error("no mbarrier was initialised at byte {} of shared memory", offset);
    return found->second;
  }
};

class Cluster final : public Machine {
 public:
  Cluster(Threads& threads, const ClusterSetting& setting, BankCounts& counts)
      : threads_(threads), setting_(setting) {
    blocks = setting.blocks;
    while (std::ssize(blocks_) < threads.blocks()) blocks_.push_back({{setting.shared_bytes, counts}});
  }

  void switch_to(int rank, int number) {
    own_ = &blocks_[rank];
    block = setting_.first_block + rank;
    thread = number;
  }

  void end_thread() {
    const auto stores = own_->stores.find(thread);
    if (stores != own_->stores.end() && !stores->second.has_completed(stores->second.issued()))
      throw Error("a thread ends while TMA still reads what it stores");
  }

  void touch_global(const void* address, int bytes, bool writes) override {
    check_global(setting_.regions, address, bytes, writes);
  }

  void* touch_shared(Word offset, int bytes, bool writes, int site) override {
    own_->shared.note_access(thread, site, offset, bytes);
    return writes ? own_->shared.write(offset, bytes) : own_->shared.at(offset, bytes);
  }

  void sync_threads() override { threads_.meet_block(); }

  void sync_cluster() override {
    own_->has_met_cluster = true;
    threads_.meet_cluster();
  }

  void wait_for_flag(const Wide* flag, Wide value) override {
    touch_global(flag, sizeof value, false);
    threads_.wait_until([=] { return *flag == value; }, "a flag");
  }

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
    own_->shared.note_access(thread, site, offset, chunk);
    const auto copy = [=, &shared = own_->shared] {
      std::byte* target = shared.write(offset, chunk);
      is_inside ? std::memcpy(target, source, chunk) : std::memset(target, 0, chunk);
    };
    own_->copies[thread].add(copy, setting_.timing == Timing::early);
  }
  void cp_async_commit() override { own_->copies[thread].commit(); }
  void cp_async_wait(int pending) override { own_->copies[thread].wait(pending); }

  void ldmatrix(Word* fragment, Word offset, bool transposes) override {
    LdmatrixLane own{fragment, offset};
    threads_.meet_warp("ldmatrix", &own, [&](const Threads::Brought& lanes) {
      gen::ldmatrix(own_->shared, lanes, transposes);
    });
  }

  void stmatrix(Word offset, const Word* fragment) override {
    StmatrixLane own{fragment, offset};
    threads_.meet_warp("stmatrix", &own,
                       [&](const Threads::Brought& lanes) { gen::stmatrix(own_->shared, lanes); });
  }

  void mma(MatrixType type, void* sums, const Word* a, Word b0, Word b1) override {
    MmaLane own{sums, a, {b0, b1}};
    threads_.meet_warp("mma", &own, [&](const Threads::Brought& lanes) { gen::mma(type, lanes); });
  }

  void mbarrier_init(Word barrier, int arrivals) override {
    own_->shared.at(barrier, sizeof(Wide));
    own_->barriers[barrier] = {arrivals, arrivals};
  }
  void mbarrier_arrive(Word barrier, Word expected_bytes) override {
    own_->barrier_at(barrier).update(1, expected_bytes);
  }
  void mbarrier_arrive_in(int rank, Word barrier) override {
    living_block(rank).barrier_at(barrier).update(1, 0);
  }

  void mbarrier_track_copies(Word barrier) override {
    Queue& queue = own_->copies[thread];
    if (queue.has_completed(queue.issued())) return;
    Barrier& state = own_->barrier_at(barrier);
    state.update(-1, 0);
    threads_.defer([&queue, &state, count = queue.issued()] {
      queue.complete(count);
      state.update(1, 0);
    });
  }

  void mbarrier_wait(Word barrier, Word parity) override {
    Barrier& state = own_->barrier_at(barrier);
    threads_.wait_until([&state, parity] { return state.parity != parity; }, "an mbarrier");
    state.is_seen = true;
  }

  void fence_proxy_async() override { own_->shared.fence(); }

  void tma_load(Word offset, const void* map, Word barrier, BoxPlace place, int blocks_reached) override {
    for (int rank = 0; rank < blocks_reached; ++rank) {
      Block& target = blocks_reached == 1 ? *own_ : living_block(rank);
      const auto load = [=, this, &target, &state = target.barrier_at(barrier), source = copy_of(map)] {
        state.update(0, -load_box(*source, place, setting_.regions, target.shared, offset));
      };
      setting_.timing == Timing::late ? threads_.defer(load) : load();
    }
  }

  void tma_store(const void* map, Word offset, BoxPlace place) override {
    const auto store = [=, this, &shared = own_->shared, target = copy_of(map)] {
      store_box(*target, place, setting_.regions, shared, offset);
    };
    own_->stores[thread].add(store, setting_.timing == Timing::early);
    own_->stores[thread].commit();
  }
  void tma_store_wait(int pending) override { own_->stores[thread].wait(pending); }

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
  Queue& products() { return own_->products[thread / warp_size]; }

  void issue(const WarpWgmma& instruction) {
    products().add([&shared = own_->shared, instruction] { gen::wgmma(shared, instruction); },
                   setting_.timing == Timing::early);
  }

  Block& living_block(int rank) {
    if (rank >= threads_.blocks() || threads_.has_ended(rank))
      throw Error("it reaches for block {} of its cluster, which is not running", rank);
    if (!own_->has_met_cluster) throw Error("it reaches for another block before their cluster has met");
    return blocks_[rank];
  }

  static std::shared_ptr<EmulatedMap> copy_of(const void* map) {
    return std::make_shared<EmulatedMap>(*static_cast<const EmulatedMap*>(map));
  }

  Threads& threads_;
  ClusterSetting setting_;
  std::deque<Block> blocks_;
  Block* own_ = nullptr;
};

}  // namespace

void run_cluster(Threads& threads, const ClusterSetting& setting, BankCounts& counts,
                 const std::function<void(Machine&)>& kernel) {
  Cluster cluster(threads, setting, counts);
  const auto body = [&] {
    kernel(cluster);
    cluster.end_thread();
  };
  try {
    threads.run(body, std::bind_front(&Cluster::switch_to, &cluster));
  } catch (const Error& error) {
    throw Error("block {}: {}", cluster.block, error.what());
  }
}

}  // namespace kprof::gen
