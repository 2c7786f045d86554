#include "graph/text.h"

#include <new>

namespace axfold::graph {
namespace {

std::string list_of(const Strings& names) {
  constexpr size_t kMostShown = 8;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMostShown); ++i) {
    list += (i > 0 ? ", " : "") + names[i];
  }
  return names.size() > kMostShown ? list + ", ..." : list;
}

}  // namespace

std::string describe(Device device) {
  return text("device type ", static_cast<int>(device), device == Device::kCpu ? " (the CPU)" : "",
              device == Device::kCuda ? " (a CUDA GPU)" : "");
}

std::ostream& operator<<(std::ostream& stream, DataType type) { return stream << name_of(type); }

std::ostream& operator<<(std::ostream& stream, const TensorType& type) {
  return stream << type.dtype << ' ' << type.shape;
}

std::string describe(const OperatorDef& def, Place place) {
  std::ostringstream stream;
  stream << "operator";
  if (place.index >= 0) stream << ' ' << place.index;
  if (!def.name.empty()) stream << " '" << def.name << "'";
  if (place.net != nullptr) stream << " of net '" << place.net->name << "'";
  stream << (place.index >= 0 ? ", " : " ") << def.type << '(' << list_of(def.inputs) << ") -> "
         << list_of(def.outputs);
  return stream.str();
}

void rethrow_for(const OperatorDef& def, Place place) {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw GraphError(describe(def, place) + ": out of memory");
  } catch (const std::exception& error) {
    throw GraphError(describe(def, place) + ": " + error.what());
  }
}

}  // namespace axfold::graph
