#include "parsers/input/input_stream.h"

#include "core/file.h"
#include "parsers/input/decompress.h"

namespace kprof {
namespace {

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

InputStream open_input(const std::filesystem::path& path, const ReadProgress& progress) {
  auto file = std::make_unique<InputStream>(std::make_unique<FileSource>(path, progress));
  const std::string_view first_bytes = file->head();
  return InputStream(decompress(std::move(file), first_bytes));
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
