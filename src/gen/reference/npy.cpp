#include "gen/reference/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace kprof::gen {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_kib = 64;
constexpr std::size_t max_axes = 64;  // as in NumPy

template <typename T>
double read(const std::byte* bytes) {
  return static_cast<double>(read_as<T>(bytes));
}

struct Format {
  std::string_view code;
  Dtype dtype;
  double (*read)(const std::byte*);
};

constexpr auto formats = std::to_array<Format>({
    {"V1", Dtype::f8e4m3, [](const std::byte* bytes) { return Array::decode(Type::f8e4m3, bytes); }},
    {"f1", Dtype::f8e5m2, [](const std::byte* bytes) { return Array::decode(Type::f8e5m2, bytes); }},
    {"f2", Dtype::f16, [](const std::byte* bytes) { return Array::decode(Type::f16, bytes); }},
    {"V2", Dtype::b16, [](const std::byte* bytes) { return Array::decode(Type::bf16, bytes); }},
    {"f4", Dtype::f32, read<float>},
    {"f8", Dtype::f64, read<double>},
    {"b1", Dtype::boolean, read<std::uint8_t>},
    {"i1", Dtype::i8, read<std::int8_t>},
    {"i2", Dtype::i16, read<std::int16_t>},
    {"i4", Dtype::i32, read<std::int32_t>},
    {"i8", Dtype::i64, read<std::int64_t>},
    {"u1", Dtype::u8, read<std::uint8_t>},
    {"u2", Dtype::u16, read<std::uint16_t>},
    {"u4", Dtype::u32, read<std::uint32_t>},
    {"u8", Dtype::u64, read<std::uint64_t>},
});

const Format& format_of(Dtype dtype) { return *std::ranges::find(formats, dtype, &Format::dtype); }

Dtype dtype_in_files(Type type) {
  if (type == Type::bf16) return Dtype::b16;
  return type == Type::tf32 ? Dtype::f32 : parse_dtype(name_of(type));
}

/// Removes the magic, the version and the header from the front of `content`.
std::string take_header(std::string_view& content) {
  if (content.starts_with("PK")) throw FileError("it is a .npz archive or a PyTorch file; use numpy.save");
  if (content.starts_with("\x1F\x8B")) throw FileError("it is compressed; unpack it first");
  if (content.empty()) throw FileError("it is empty");
  if (!consume_prefix(content, magic)) throw FileError("it is not a .npy file");
  const auto take = [&](std::size_t count) {
    if (content.size() < count) throw FileError("it ends inside its header");
    return std::exchange(content, content.substr(count)).substr(0, count);
  };
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3) throw FileError("it has .npy version {}, and kprof reads 1 to 3", version);
  std::uint32_t length = 0;
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > max_header_kib << 10)
    throw FileError("its header is longer than the limit of {} KiB", max_header_kib);
  return std::string(take(length));
}

std::string field(const std::string& header, std::string_view key, std::string_view value_pattern) {
  std::string value;
  if (RE2::PartialMatch(header, fmt::format(R"(['"]{}['"]\s*:\s*{})", key, value_pattern), &value))
    return value;
  throw FileError("its header has no plain '{}'", key);
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  for (std::string_view item : split(text, ',')) {
    item = trim(item);
    const auto size = parse_number<std::int64_t>(item);
    if (!item.empty() && size.value_or(-1) < 0) throw FileError("its header has the bad shape ({})", text);
    if (size) shape.push_back(*size);
  }
  if (shape.size() > max_axes) throw FileError("it has more axes than the limit of {}", max_axes);
  return shape;
}

/// In Fortran order the first index runs fastest: of shape (2, 3), element [i, j] is stored at j * 2 + i.
void from_fortran_order(NpyFile& file) {
  const std::vector<std::byte> source = file.bytes;
  const std::int64_t size = size_of(file.dtype);
  for (std::int64_t target = 0; target < std::ssize(source) / size; ++target) {
    std::int64_t offset = 0;
    std::int64_t rest = target;
    for (std::size_t i = file.shape.size(); i-- > 0; rest /= file.shape[i])
      offset = offset * file.shape[i] + rest % file.shape[i];
    std::memcpy(&file.bytes[target * size], &source[offset * size], size);
  }
}

struct Header {
  Dtype dtype = Dtype::unknown;
  Shape shape;
  bool is_big_endian = false;
  bool is_fortran_order = false;
  std::size_t data_bytes = 0;
};

Header parse_header(const std::string& text) try {
  const std::string descr = field(text, "descr", R"(['"]([<>|=]?[^'"]+)['"])");
  const auto* format =
      std::ranges::find(formats, descr.substr(contains("<>|=", descr.substr(0, 1)) ? 1 : 0), &Format::code);
  if (format == formats.end()) throw FileError("it holds '{}', which is no real number type", descr);
  const Shape shape = parse_shape(field(text, "shape", R"(\(([^()]*)\))"));
  return {format->dtype, shape, descr[0] == '>', field(text, "fortran_order", "(True|False)") == "True",
          static_cast<std::size_t>((element_count(shape) * size_of(format->dtype)).value())};
} catch (const std::overflow_error&) {
  throw FileError("its header calls for over 2^63 bytes of data");
}

void check_size(const Header& header, std::size_t data_bytes) {
  if (data_bytes != header.data_bytes)
    throw FileError("its header calls for {} bytes of data, and it has {}", header.data_bytes, data_bytes);
}

}  // namespace

Array NpyFile::as(Type type) && {
  if (dtype == dtype_in_files(type)) {
    Array array(type, {0});
    array.shape = std::move(shape);
    array.bytes = std::move(bytes);
    return array;
  }
  Array array(type, shape);
  const auto read_element = format_of(dtype).read;
  for (std::int64_t i = 0, size = size_of(dtype); i < array.size(); ++i) {
    const double value = read_element(&bytes[i * size]);
    if (!is_float(type) && convert(value, type) != value)
      throw FileError("it holds {}, which is out of range for {}", value, name_of(type));
    array.set(i, value);
  }
  return array;
}

NpyFile parse_npy(std::string_view content) {
  const Header header = parse_header(take_header(content));
  check_size(header, content.size());
  const auto data = std::as_bytes(std::span(content));
  NpyFile file{header.dtype, header.shape, {data.begin(), data.end()}};
  const int size = size_of(file.dtype);
  for (auto element = file.bytes.begin(); header.is_big_endian && element != file.bytes.end();
       element += size)
    std::reverse(element, element + size);
  if (header.is_fortran_order) from_fortran_order(file);
  return file;
}

// The header comes first, so that no more is read than it calls for.
NpyFile read_npy(const std::filesystem::path& path) try {
  InputFile file(path);
  std::string content;
  const bool is_whole = !file.read_beyond(content, 2 * max_header_kib << 10);
  if (is_whole) return parse_npy(content);
  std::string_view data = content;
  const Header header = parse_header(take_header(data));
  const std::size_t start = content.size() - data.size();
  if (file.size()) check_size(header, *file.size() - start);
  content.reserve(file.size().value_or(0));
  if (file.read_beyond(content, start + header.data_bytes))
    throw FileError("its header calls for {} bytes of data, and it has more", header.data_bytes);
  return parse_npy(content);
} catch (const FileError& error) {
  throw FileError("{}: {}", path.string(), error.what());
}

void write_npy(const Array& array, std::ostream& out) {
  if (is_float(array.type) && is_narrow(array.type) && array.type != Type::f16)  // NumPy has no such type
    return write_npy(NpyFile{dtype_in_files(array.type), array.shape, array.bytes}.as(Type::f32), out);
  constexpr std::size_t alignment = 64;
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(array.type) == 1 ? '|' : '<', format_of(dtype_in_files(array.type)).code,
                  fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  header.append(alignment - 1 - (magic.size() + 4 + header.size()) % alignment, ' ') += '\n';
  out << magic << '\1' << '\0' << static_cast<char>(header.size() & 0xFF)
      << static_cast<char>(header.size() >> 8) << header;
  out.write(reinterpret_cast<const char*>(array.bytes.data()), std::ssize(array.bytes));
}

}  // namespace kprof::gen
