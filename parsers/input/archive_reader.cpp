#include "parsers/input/archive_reader.h"

#include <archive.h>

#include <algorithm>
#include <clocale>
#include <new>

#include "core/text.h"
#include "parsers/input/archive_parts.h"
#include "parsers/record_limits.h"

namespace kprof {
namespace {

constexpr std::size_t block_bytes = 128 << 10;

/// libarchive gives names in the thread's locale, and in the default one it drops those beyond ASCII.
int next_header_in_utf8(archive* from, archive_entry** member) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  const int result = archive_read_next_header(from, member);
  uselocale(before);
  return result;
}

class XzOrBzip2Decoder final : public ByteSource {
 public:
  explicit XzOrBzip2Decoder(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {
    const ArchiveReader::Step step = reader_.next();
    has_ended_ = step != ArchiveReader::Step::member;
    if (has_ended_ && step != ArchiveReader::Step::end) note_fault();
  }

  std::size_t read(std::span<char> buffer) override {
    const std::int64_t count = has_ended_ ? 0 : reader_.read(buffer);
    has_ended_ = count <= 0;
    if (count < 0) note_fault();
    if (has_ended_) return 0;
    produced_ += count;
    check_expansion(reader_.bytes_consumed(), produced_);
    return count;
  }

  std::string_view fault() const override { return fault_; }

 private:
  /// libarchive has no code for a cut, only words.
  void note_fault() {
    const std::string words = to_lower(reader_.fault());
    fault_ = contains(words, "truncated") || contains(words, "no progress") ? ends_early : fails_to_decode;
  }

  std::unique_ptr<ByteSource> source_;
  ArchiveReader reader_{*source_, ArchiveReader::Kind::xz_or_bzip2};
  std::uint64_t produced_ = 0;
  bool has_ended_ = false;
  std::string_view fault_;
};

}  // namespace

ArchiveReader::ArchiveReader(Kind kind) : archive_(archive_read_new()) {
  if (!archive_) throw std::bad_alloc();
  kind == Kind::tar_or_zip ? support_tar_and_zip(archive_) : support_xz_and_bzip2(archive_);
}

ArchiveReader::ArchiveReader(ByteSource& source, Kind kind) : ArchiveReader(kind) {
  source_ = &source;
  buffer_.resize(block_bytes);
  const auto read_block = [](archive*, void* context, const void** block) -> la_ssize_t {
    ArchiveReader& self = *static_cast<ArchiveReader*>(context);
    *block = self.buffer_.data();
    try {
      return static_cast<la_ssize_t>(self.source_->read(self.buffer_));
    } catch (...) {
      self.source_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  is_broken_ = archive_read_open(archive_, this, nullptr, read_block, nullptr) < ARCHIVE_WARN;
}

ArchiveReader::ArchiveReader(const std::filesystem::path& zip) : ArchiveReader(Kind::tar_or_zip) {
  is_broken_ = archive_read_open_filename(archive_, zip.c_str(), block_bytes) < ARCHIVE_WARN;
}

ArchiveReader::~ArchiveReader() { archive_read_free(archive_); }

ArchiveReader::Step ArchiveReader::next() {
  const int result = is_broken_ ? ARCHIVE_FATAL : next_header_in_utf8(archive_, &member_);
  if (source_error_) std::rethrow_exception(source_error_);
  content_ = {};
  if (result == ARCHIVE_EOF) return Step::end;
  if (result == ARCHIVE_OK || result == ARCHIVE_WARN) return Step::member;
  return result == ARCHIVE_FATAL ? Step::broken : Step::damaged_header;
}

// archive_read_data would drop all that it has gathered when it meets a cut.
std::int64_t ArchiveReader::read(std::span<char> buffer) {
  while (content_.position >= content_.offset && content_.block.empty()) {
    if (content_.result != ARCHIVE_OK) return content_.result == ARCHIVE_EOF ? 0 : -1;
    const void* bytes = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    content_.result = archive_read_data_block(archive_, &bytes, &size, &offset);
    if (source_error_) std::rethrow_exception(source_error_);
    is_broken_ = content_.result == ARCHIVE_FATAL;
    if (content_.result < ARCHIVE_WARN) continue;
    content_.block = {static_cast<const char*>(bytes), size};
    content_.offset = offset;
  }
  std::int64_t count = std::min(content_.offset - content_.position, std::ssize(buffer));
  if (count > 0) {
    std::fill_n(buffer.begin(), count, '\0');  // a hole of a sparse file
  } else {
    count = static_cast<std::int64_t>(content_.block.copy(buffer.data(), buffer.size()));
    content_.block.remove_prefix(count);
  }
  content_.position += count;
  return count;
}

std::string ArchiveReader::fault() const {
  const char* words = archive_error_string(archive_);
  return words ? std::string(trim(words)) : "it is damaged";
}

std::uint64_t ArchiveReader::bytes_consumed() const { return archive_filter_bytes(archive_, -1); }

bool is_xz_or_bzip2(std::string_view head) {
  const bool is_bzip2 = head.size() > 4 && head.starts_with("BZh") && head.substr(4).starts_with("1AY&SY");
  return is_bzip2 || head.starts_with("\3757zXZ");
}

std::unique_ptr<ByteSource> decode_xz_or_bzip2(std::unique_ptr<ByteSource> source) {
  return std::make_unique<XzOrBzip2Decoder>(std::move(source));
}

}  // namespace kprof
