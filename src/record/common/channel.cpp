#include "record/common/channel.h"

#include <sys/shm.h>

#include <array>
#include <cerrno>

#include "core/error.h"
#include "os/files.h"

namespace kprof::record {
namespace {

shmid_ds status_of(int id) {
  shmid_ds status{};
  shmctl(id, IPC_STAT, &status);
  return status;
}

}  // namespace

/// New shared memory is all zeros, which is a valid state. Positions count every byte ever written.
struct Channel::Shared {
  alignas(64) std::atomic<std::uint64_t> written;
  alignas(64) std::atomic<std::uint64_t> read;
  std::atomic<WriterState> writer_state;
  alignas(64) std::array<char, capacity> bytes;
};

Channel::Channel() : Channel(shmget(IPC_PRIVATE, sizeof(Shared), IPC_CREAT | 0600)) {
  shmctl(id_, IPC_RMID, nullptr);  // Linux still lets the writer attach
  shared_->bytes.fill(0);          // so that no op has to wait for a page fault
}

Channel::Channel(int id) : id_(id), shared_(id < 0 ? nullptr : static_cast<Shared*>(shmat(id, nullptr, 0))) {
  if (!shared_ || reinterpret_cast<std::intptr_t>(shared_) == -1)
    throw Error("cannot get System V shared memory: {}", system_message(errno));
}

Channel::~Channel() { shmdt(shared_); }

int Channel::creator() const { return status_of(id_).shm_cpid; }

bool Channel::has_peer() const { return status_of(id_).shm_nattch > 1; }

std::atomic<Channel::WriterState>& Channel::writer_state() { return shared_->writer_state; }

bool Channel::try_write(std::initializer_list<std::string_view> parts, std::size_t reserve) {
  std::uint64_t position = shared_->written.load(std::memory_order_relaxed);
  std::size_t needed = position - shared_->read.load(std::memory_order_acquire) + reserve;
  for (const std::string_view part : parts) needed += part.size();
  if (needed > capacity) return false;
  for (const std::string_view part : parts) {
    const std::size_t offset = position % capacity;
    const std::size_t before_wrap = part.copy(&shared_->bytes[offset], capacity - offset);
    part.copy(shared_->bytes.data(), capacity, before_wrap);
    position += part.size();
  }
  shared_->written.store(position, std::memory_order_release);
  return true;
}

std::string Channel::read() {
  const std::uint64_t from = shared_->read.load(std::memory_order_relaxed);
  const std::uint64_t to = shared_->written.load(std::memory_order_acquire);
  const std::string_view ring(shared_->bytes.data(), capacity);
  std::string bytes(ring.substr(from % capacity, to - from));
  bytes += ring.substr(0, to - from - bytes.size());
  shared_->read.store(to, std::memory_order_release);
  return bytes;
}

}  // namespace kprof::record
