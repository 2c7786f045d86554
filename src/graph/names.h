// The names of generated blobs, which are Caffe2's.
#pragma once

#include <string>

namespace axfold::graph {

inline std::string gradient_name(const std::string& blob) { return blob + "_grad"; }

// The two halves of a sparse gradient.
inline std::string indices_name(const std::string& blob) { return blob + "_grad_indices"; }
inline std::string values_name(const std::string& blob) { return blob + "_grad_values"; }

// The gradient of ones that a backward pass starts from.
inline std::string seed_name(const std::string& blob) { return blob + "_autogen_grad"; }

// One of several terms of a gradient.
inline std::string term_name(const std::string& gradient, int number) {
  return "_" + gradient + "_autosplit_" + std::to_string(number);
}

}  // namespace axfold::graph
