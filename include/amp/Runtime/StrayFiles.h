// Recognises what a failed download leaves under a file's name.
#pragma once

#include <array>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <string>

namespace amp::rt {

inline constexpr size_t kTellingBytes = 256;

/// Says what a file is that starts with `bytes`, if it is a Git LFS pointer or
/// a web page, and else gives `otherwise`. Ask only once reading has failed.
inline std::string explainStrayBytes(std::string_view bytes,
                                     std::string_view otherwise) {
  std::string head(bytes.substr(0, kTellingBytes));
  // White space, or UTF-8's byte-order mark.
  head.erase(0, head.find_first_not_of(" \t\r\n\xef\xbb\xbf"));
  for (char &letter : head)
    letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  if (head.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer; run 'git lfs pull'";
  for (const char *tag : {"<!doctype", "<!--", "<html", "<head", "<?xml"})
    if (head.starts_with(tag))
      return "it is HTML or XML, as a failed download leaves";
  return std::string(otherwise);
}

inline std::string explainStrayFile(const std::filesystem::path &path,
                                    std::string_view otherwise) {
  std::array<char, kTellingBytes> head = {};
  // Opening a pipe again could wait for ever.
  if (std::error_code ignored; is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(head.data(), head.size());
  return explainStrayBytes({head.data(), head.size()}, otherwise);
}

} // namespace amp::rt
