// What a caller asks of a job, and whether that makes sense. The command line
// and the C API both come through here, so they take and refuse the same.
#pragma once

#include "amp/Driver/Driver.h"

namespace amp {

/// The flags that were given, by their names without the leading dashes.
class Arguments {
public:
  /// Values are as a command line spells them.
  void add(llvm::StringRef flag, std::string value) {
    values[flag].push_back(std::move(value));
  }
  void addSwitch(llvm::StringRef flag, bool isOn) {
    add(flag, isOn ? "1" : "0");
  }

  bool has(llvm::StringRef flag) const { return values.contains(flag); }
  /// The first of these that was given, or nothing.
  std::optional<std::string>
  findGiven(llvm::ArrayRef<llvm::StringRef> flags) const;
  std::vector<std::string> getAll(llvm::StringRef flag) const {
    return values.lookup(flag);
  }
  /// Empty if it was not given.
  std::string getLast(llvm::StringRef flag) const {
    return has(flag) ? values.at(flag).back() : "";
  }
  bool isOn(llvm::StringRef flag) const { return getLast(flag) == "1"; }

  std::string model;

private:
  llvm::StringMap<std::vector<std::string>> values;
};

/// It does not judge them.
PolicyOptions readPolicyOptions(const Arguments &given);
rt::Status readModelOptions(const Arguments &given, ModelOptions &options);
/// `addPasses` and `discardOutput` may be set already.
rt::Status readConvertOptions(const Arguments &given, ConvertOptions &options);

} // namespace amp
