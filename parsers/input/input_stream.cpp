#include "parsers/input/input_stream.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>
#include <vector>

#include "core/encoding.h"
#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "parsers/input/archive_reader.h"
#include "parsers/input/byte_source.h"
#include "parsers/record_limits.h"

namespace kprof {
namespace {

using namespace std::string_view_literals;

/// Feeds a codec from a source. Both formats are a series of members that decode to one stream.
class Decoder : public ByteSource {
 public:
  explicit Decoder(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  std::size_t read(std::span<char> output) final {
    while (fault_.empty()) {
      const bool has_input = refill();
      if (!has_input && !inside_member_) break;
      const Step step = decode(input_, output);
      input_ = input_.subspan(step.consumed);
      consumed_ += step.consumed;
      produced_ += step.produced;
      check_expansion(consumed_, produced_);
      inside_member_ = !step.ended_member;
      if (step.failed) fault_ = fails_to_decode;
      if (step.produced > 0) return step.produced;
      if (!has_input && inside_member_ && !step.failed) fault_ = ends_early;
    }
    return 0;
  }

  std::string_view fault() const final { return fault_; }

 protected:
  struct Step {
    std::size_t consumed;
    std::size_t produced;
    bool ended_member;
    bool failed;
  };
  virtual Step decode(std::span<char> input, std::span<char> output) = 0;

 private:
  /// Says whether any input is left. Zeros between members are padding, as tar and tapes add.
  bool refill() {
    while (true) {
      while (!inside_member_ && !input_.empty() && input_.front() == 0) input_ = input_.subspan(1);
      if (!input_.empty()) return true;
      input_ = std::span(storage_).first(source_->read(storage_));
      if (input_.empty()) return false;
    }
  }

  std::unique_ptr<ByteSource> source_;
  std::vector<char> storage_ = std::vector<char>(128 << 10);
  std::span<char> input_;
  std::uint64_t consumed_ = 0;
  std::uint64_t produced_ = 0;
  bool inside_member_ = true;
  std::string_view fault_;
};

class GzipDecoder final : public Decoder {
 public:
  explicit GzipDecoder(std::unique_ptr<ByteSource> source) : Decoder(std::move(source)) { start_member(); }

 private:
  void start_member() {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  Step decode(std::span<char> input, std::span<char> output) override {
    const auto room = static_cast<std::uint32_t>(std::min<std::size_t>(output.size(), UINT32_MAX));
    state_.next_in = reinterpret_cast<std::uint8_t*>(input.data());
    state_.avail_in = static_cast<std::uint32_t>(input.size());
    state_.next_out = reinterpret_cast<std::uint8_t*>(output.data());
    state_.avail_out = room;
    const int result = isal_inflate(&state_);
    // On damaged data ISA-L can say that more input is left than it was given.
    const std::size_t unread = std::min<std::size_t>(state_.avail_in, input.size());
    const Step step{input.size() - unread, room - state_.avail_out, state_.block_state == ISAL_BLOCK_FINISH,
                    result != ISAL_DECOMP_OK || unread != state_.avail_in};
    if (step.ended_member) start_member();
    return step;
  }

  inflate_state state_{};
};

class ZstdDecoder final : public Decoder {
 public:
  explicit ZstdDecoder(std::unique_ptr<ByteSource> source) : Decoder(std::move(source)) {
    const int longest_window = ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound;  // for `zstd --long`
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, longest_window);
  }

 private:
  Step decode(std::span<char> input, std::span<char> output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
      throw FileError("its zstd window is larger than the limit of 2 GiB");
    return {in.pos, out.pos, result == 0, ZSTD_isError(result) != 0};
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), &ZSTD_freeDCtx};
};

/// Wraps `source` in the decoder that its first bytes call for, if any. Damaged data ends the stream with a
/// fault; what came before it is delivered. Reading throws FileError past the limit of expansion.
InputStream decompress(std::unique_ptr<ByteSource> source) {
  auto packed = std::make_unique<InputStream>(std::move(source));
  const std::string_view head = packed->head();
  if (head.starts_with("\x1F\x8B")) return InputStream(std::make_unique<GzipDecoder>(std::move(packed)));
  const bool is_skippable_frame = head.starts_with("P*M\x18");  // as pzstd begins
  if (head.starts_with("\x28\xB5\x2F\xFD") || is_skippable_frame)
    return InputStream(std::make_unique<ZstdDecoder>(std::move(packed)));
  if (is_xz_or_bzip2(head)) return InputStream(decode_xz_or_bzip2(std::move(packed)));
  return std::move(*packed);
}

/// What has been taken from pipes by a look at their heads, and is owed to their readers.
class ReadAhead {
 public:
  std::string take(const std::filesystem::path& path) {
    const std::scoped_lock lock(mutex_);
    const auto entry = bytes_.extract(path);
    return entry ? std::move(entry.mapped()) : "";
  }
  void add(const std::filesystem::path& path, std::string_view more) {
    const std::scoped_lock lock(mutex_);
    bytes_[path] += more;
  }

 private:
  std::mutex mutex_;
  std::map<std::filesystem::path, std::string> bytes_;
} read_ahead;

class FileSource final : public ByteSource {
 public:
  FileSource(const std::filesystem::path& path, ReadProgress progress)
      : file_(path), progress_(std::move(progress)), ahead_(read_ahead.take(path)) {}

  std::size_t read(std::span<char> buffer) override {
    std::size_t count = ahead_.copy(buffer.data(), buffer.size(), delivered_);
    delivered_ += count;
    if (count == 0) count = file_.read(buffer);
    if (progress_) progress_({delivered_ + file_.position(), file_.size(), "bytes"});
    return count;
  }

  std::string_view undelivered() const { return std::string_view(ahead_).substr(delivered_); }

 private:
  InputFile file_;
  ReadProgress progress_;
  std::string ahead_;
  std::size_t delivered_ = 0;  // of those
};

/// Leaves what it reads for the pipe's next reader.
class PeekingSource final : public ByteSource {
 public:
  explicit PeekingSource(const std::filesystem::path& path) : path_(path), file_(path, {}) {}
  ~PeekingSource() override { read_ahead.add(path_, seen_.append(file_.undelivered())); }

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = file_.read(buffer);
    seen_.append(buffer.data(), count);
    return count;
  }

 private:
  std::filesystem::path path_;
  FileSource file_;
  std::string seen_;
};

class Utf8Source final : public ByteSource {
 public:
  Utf8Source(std::unique_ptr<ByteSource> source, const char* encoding)
      : source_(std::move(source)), converter_(encoding) {}

  std::size_t read(std::span<char> buffer) override {
    while (rest_.empty()) {
      const std::size_t count = source_->read(buffer);
      if (count == 0) return 0;
      rest_ = text_ = converter_.convert({buffer.data(), count});
    }
    const std::size_t count = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(count);
    return count;
  }

  std::string_view fault() const override { return source_->fault(); }

 private:
  std::unique_ptr<ByteSource> source_;
  Utf8Converter converter_;
  std::string text_;
  std::string_view rest_;
};

}  // namespace

InputStream::InputStream(std::unique_ptr<ByteSource> source)
    : source_(std::move(source)), head_(64 << 10, '\0') {
  head_.resize(read_fully(*source_, head_));
}

std::size_t InputStream::read(std::span<char> buffer) {
  if (head_delivered_ == head_.size()) return source_->read(buffer);
  const std::size_t count = head_.copy(buffer.data(), buffer.size(), head_delivered_);
  head_delivered_ += count;
  return count;
}

InputStream decode_input(std::unique_ptr<ByteSource> source) {
  InputStream content = decompress(std::move(source));
  if (const char* encoding = declared_encoding(content.head())) {
    return InputStream(
        std::make_unique<Utf8Source>(std::make_unique<InputStream>(std::move(content)), encoding));
  }
  // The JSON reader would take such a file for one long run of damage.
  const std::string_view start = content.head().substr(0, 16);
  if (!start.starts_with("PK") && (contains(start, "{\0"sv) || contains(start, "[\0"sv)))
    throw FileError("this is not UTF-8 text; save the file as UTF-8");
  return content;
}

InputStream open_input(const std::filesystem::path& path, const ReadProgress& progress) {
  return decode_input(std::make_unique<FileSource>(path, progress));
}

InputStream open_unpacked(const std::filesystem::path& path, const ReadProgress& progress) {
  return decompress(std::make_unique<FileSource>(path, progress));
}

std::string peek_unpacked(const std::filesystem::path& path) {
  if (!head_of(path).empty()) return std::string(open_unpacked(path).head());
  return std::string(decompress(std::make_unique<PeekingSource>(path)).head());
}

void save_as(ByteSource& source, const std::filesystem::path& temporary_file) {
  std::ofstream copy(temporary_file, std::ios::binary);
  std::vector<char> buffer(1 << 20);
  while (const std::size_t size = read_fully(source, buffer)) {
    if (!copy.write(buffer.data(), static_cast<std::streamsize>(size)).flush())
      throw FileError("cannot unpack it in a temporary folder (see TMPDIR): {}", last_system_error());
  }
}

std::size_t read_fully(ByteSource& source, std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const std::size_t count = source.read(buffer.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

}  // namespace kprof
