#include "record/common/channel.h"

#include <sys/shm.h>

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

void Channel::append_around_end(std::string_view part, std::size_t offset) {
  const std::size_t before_end = part.copy(&shared_->bytes[offset], capacity - offset);
  part.copy(shared_->bytes.data(), capacity, before_end);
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
