#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// Where compiled code waits to be loaded. Whoever can change it can run code as the user, so only what the
// user or root owns, and nobody else can write to, is trusted.

namespace kprof {

/// The folder `name` of the cache, made for the user alone if it is missing. It may be read-only.
/// Throws FileError, saying why it cannot be made or trusted.
std::filesystem::path code_folder(std::string_view name);
/// The same, but empty in place of a fault.
std::filesystem::path try_code_folder(std::string_view name);

/// Writes `code` whole or not at all, and after it a seal that loaders ignore. Throws FileError.
void write_sealed(const std::filesystem::path& path, std::string_view code);
bool try_write_sealed(const std::filesystem::path& path, std::string_view code);

/// What `write_sealed` was given for this name. Nothing if the file is missing, damaged or not trusted.
std::optional<std::string> read_sealed(const std::filesystem::path& path);

/// 32 hexadecimal digits.
std::string fingerprint(std::string_view text);

}  // namespace kprof
