#include "parsers/input/input_stream.h"

#include "core/encoding.h"
#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "parsers/input/decompress.h"

namespace kprof {
namespace {

using namespace std::string_view_literals;

class FileSource final : public ByteSource {
 public:
  FileSource(const std::filesystem::path& path, ReadProgress progress)
      : file_(path), progress_(std::move(progress)) {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = file_.read(buffer);
    if (progress_) progress_({file_.position(), file_.size(), "bytes"});
    return count;
  }

 private:
  InputFile file_;
  ReadProgress progress_;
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
  auto packed = std::make_unique<InputStream>(std::move(source));
  const std::string_view first_bytes = packed->head();
  InputStream content(decompress(std::move(packed), first_bytes));
  if (const char* encoding = declared_encoding(content.head())) {
    return InputStream(
        std::make_unique<Utf8Source>(std::make_unique<InputStream>(std::move(content)), encoding));
  }
  // The JSON reader would take such a file for one long run of damage.
  if (const std::string_view start = content.head().substr(0, 16);
      contains(start, "{\0"sv) || contains(start, "[\0"sv))
    throw FileError("this is not UTF-8 text; save the file as UTF-8");
  return content;
}

InputStream open_input(const std::filesystem::path& path, const ReadProgress& progress) {
  return decode_input(std::make_unique<FileSource>(path, progress));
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
