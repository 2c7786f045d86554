// The backward pass. Every write to a blob starts a new version of it, and gradients belong to
// versions. Going from the last operator to the first, each use of a version adds a term to its
// gradient, and the terms are summed once its earliest user has been visited. Sparse terms are
// joined instead.

#include <algorithm>
#include <deque>
#include <iterator>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "axfold/graph/gradient.h"
#include "graph/names.h"
#include "graph/text.h"

namespace axfold::graph {
namespace {

// The indices or the values of a sparse term.
struct SparseHalf {
  std::string name;
  // If an operator of the pass writes it: which one, which output, and where its readers end.
  ptrdiff_t writer = -1;
  ptrdiff_t output = -1;
  ptrdiff_t readers_end = -1;
};

struct Version {
  ptrdiff_t first_user = -1;
  bool is_last = true;
  Strings terms;
  // The first term that an operator wrote for this version, and not merely passed on to it.
  ptrdiff_t own_term = -1;
  int renamed_terms = 0;
  std::vector<SparseHalf> sparse_indices;
  std::vector<SparseHalf> sparse_values;
};

struct Uses {
  std::vector<Version*> inputs;
  std::vector<Version*> outputs;
};

ptrdiff_t position_of(const std::string& name, const Strings& names) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? -1 : found - names.begin();
}

bool contains(const Strings& names, const std::string& name) {
  return position_of(name, names) >= 0;
}

class Differentiator {
 public:
  Differentiator(std::span<const OperatorDef> forward, const GradientSource& source)
      : forward_(forward), source_(source) {
    number_versions();
    check_stops();
  }

  BackwardPass run(const std::vector<Seed>& seeds) && {
    for (const Seed& seed : seeds) plant(seed);
    for (ptrdiff_t index = std::ssize(forward_) - 1; index >= 0; --index) {
      differentiate(index);
      const OperatorDef& def = forward_[index];
      for (size_t i = 0; i < def.inputs.size(); ++i) {
        Version& version = *uses_[index].inputs[i];
        if (version.first_user != index) continue;
        join_sparse_terms(def.inputs[i], version, def);
        sum_terms(def.inputs[i], version, def);
      }
    }
    return std::move(pass_);
  }

 private:
  Version& last_version(const std::string& blob) {
    Version*& version = last_versions_[blob];
    if (version == nullptr) version = &versions_.emplace_back();
    return *version;
  }

  void number_versions() {
    for (const OperatorDef& def : forward_) {
      Uses uses;
      for (const std::string& input : def.inputs) {
        Version& version = last_version(input);
        if (version.first_user < 0) version.first_user = std::ssize(uses_);
        uses.inputs.push_back(&version);
      }
      for (const std::string& output : def.outputs) {
        Version*& version = last_versions_[output];
        if (version != nullptr) version->is_last = false;
        version = &versions_.emplace_back();
        uses.outputs.push_back(version);
      }
      uses_.push_back(std::move(uses));
    }
  }

  // A StopGradient that nothing reads stops nothing: its author meant it to run in place.
  void check_stops() const {
    std::unordered_set<std::string> read;
    for (const OperatorDef& def : forward_) read.insert(def.inputs.begin(), def.inputs.end());
    for (const OperatorDef& def : forward_) {
      if (def.type == "StopGradient" && !def.outputs.empty() && !read.contains(def.outputs[0])) {
        fail(describe(def, {&def - forward_.data()}), ": no operator reads '", def.outputs[0],
             "'; use it, or run StopGradient in place");
      }
    }
  }

  void plant(const Seed& seed) {
    Version& version = last_version(seed.blob);
    if (!version.terms.empty()) return;  // listed twice
    version.terms = {seed.gradient.empty() ? seed_name(seed.blob) : seed.gradient};
    pass_.gradients[seed.blob] = version.terms[0];
    if (seed.gradient.empty()) {
      version.own_term = 0;
      pass_.operators.push_back({"ConstantFill", {seed.blob}, version.terms, {{"value", 1.0}}});
    }
  }

  void differentiate(ptrdiff_t index) {
    const OperatorDef& def = forward_[index];
    Strings output_gradients;
    for (const Version* version : uses_[index].outputs) {
      const bool is_sparse = !version->sparse_values.empty();
      if (is_sparse && def.type != "StopGradient") {
        fail<GraphError>(describe(def, {index}), ": the gradient of its output '",
                         def.outputs[output_gradients.size()],
                         "' is sparse; expected a dense one, or a StopGradient after it");
      }
      output_gradients.push_back(is_sparse                ? version->sparse_values[0].name
                                 : version->terms.empty() ? ""
                                                          : version->terms[0]);
    }
    if (std::ranges::all_of(output_gradients, &std::string::empty)) return;

    Gradient gradient = gradient_at(index, output_gradients);
    if (gradient.inputs.size() != def.inputs.size()) {
      fail<GraphError>(describe(def, {index}), ": its gradient maker names ",
                       gradient.inputs.size(), " gradients for ", def.inputs.size(), " inputs");
    }
    check_reads(index, gradient, output_gradients);

    std::set<const std::string*> claimed;
    for (size_t i = 0; i < def.inputs.size(); ++i) {
      const bool in_place = contains(def.outputs, def.inputs[i]);
      if (in_place) {  // those were the output's
        pass_.gradients.erase(def.inputs[i]);
        pass_.indices.erase(def.inputs[i]);
      }
      if (gradient.inputs[i].empty()) continue;
      Version& version = *uses_[index].inputs[i];
      if (const auto indices = gradient.indices.find(i); indices != gradient.indices.end()) {
        version.sparse_indices.push_back(sparse_half(indices->second, gradient, claimed));
        version.sparse_values.push_back(sparse_half(gradient.inputs[i], gradient, claimed));
        continue;
      }
      if (add_written_term(version, gradient.inputs[i], gradient.operators, claimed)) continue;
      version.terms.push_back(gradient.inputs[i]);
      if (!in_place) borrowed_.insert(gradient.inputs[i]);
    }
    std::ranges::move(gradient.operators, std::back_inserter(pass_.operators));
  }

  Gradient gradient_at(ptrdiff_t index, const Strings& output_gradients) const {
    try {
      return source_(forward_[index], output_gradients);
    } catch (const GraphError& error) {
      fail<GraphError>("the backward pass stops at place ", index, ": ", error.what());
    }
  }

  // The backward pass runs after the whole forward one, so it sees only each blob's last version.
  void check_reads(ptrdiff_t index, const Gradient& gradient, Strings available) const {
    const OperatorDef& def = forward_[index];
    const auto check_read = [&](const std::string& name) {
      if (contains(available, name)) return;
      const ptrdiff_t input = position_of(name, def.inputs);
      const ptrdiff_t output = position_of(name, def.outputs);
      const char* problem = nullptr;
      if (input < 0 && output < 0) {
        problem = "is not one of its inputs, outputs or gradients";
      } else if (input >= 0 && output >= 0 && !gradient.tolerates_in_place) {
        problem = "it overwrites; give the output another name";
      } else if (!(output >= 0 ? uses_[index].outputs[output] : uses_[index].inputs[input])
                      ->is_last) {
        problem = "a later operator overwrites with a new version";
      }
      if (problem != nullptr) {
        fail<GraphError>(describe(def, {index}), ": its gradient needs blob '", name, "', which ",
                         problem);
      }
    };
    for (const OperatorDef& reader : gradient.operators) {
      for (const std::string& name : reader.inputs) check_read(name);
      available.insert(available.end(), reader.outputs.begin(), reader.outputs.end());
    }
    for (const auto& [input, indices] : gradient.indices) check_read(indices);
  }

  // Adds the term if one of the operators writes it, under another name if its own is in use.
  bool add_written_term(Version& version, const std::string& name,
                        std::vector<OperatorDef>& operators,
                        std::set<const std::string*>& claimed) {
    for (auto writer = operators.rbegin(); writer != operators.rend(); ++writer) {
      for (std::string& output : writer->outputs) {
        if (output != name || !claimed.insert(&output).second) continue;
        if (version.own_term >= 0 || borrowed_.contains(name) || contains(version.terms, name)) {
          output = unused_term_name(version, name);
          for (auto later = writer.base(); later != operators.end(); ++later) {
            std::ranges::replace(later->inputs, name, output);
          }
        }
        if (version.own_term < 0) version.own_term = std::ssize(version.terms);
        version.terms.push_back(output);
        return true;
      }
    }
    return false;
  }

  // Counting on from the names taken so far keeps a long chain of in-place operators linear.
  std::string unused_term_name(Version& version, const std::string& gradient) {
    int& taken = taken_term_names_[gradient];
    while (borrowed_.contains(term_name(gradient, taken))) ++taken;
    version.renamed_terms = std::max(version.renamed_terms, taken);
    std::string name;
    do {
      name = term_name(gradient, version.renamed_terms++);
    } while (borrowed_.contains(name) || (version.own_term < 0 && contains(version.terms, name)));
    return name;
  }

  // Leaves the version with at most one term: its whole gradient.
  void sum_terms(const std::string& blob, Version& version, const OperatorDef& user) {
    if (version.terms.empty()) return;
    if (version.terms.size() > 1) {
      std::string total = gradient_name(blob);
      if (version.own_term >= 0) {
        std::swap(version.terms[0], version.terms[version.own_term]);
        total = version.terms[0];
      } else if (borrowed_.contains(total)) {
        total = unused_term_name(version, total);
      }
      pass_.operators.push_back({.type = "Sum",
                                 .inputs = std::exchange(version.terms, {total}),
                                 .outputs = {total},
                                 .device = user.device,
                                 .device_id = user.device_id,
                                 .tag = user.tag});
    }
    pass_.gradients[blob] = version.terms[0];
    pass_.indices.erase(blob);
  }

  // For a gradient whose operators are about to join the pass.
  SparseHalf sparse_half(const std::string& name, const Gradient& gradient,
                         std::set<const std::string*>& claimed) {
    const ptrdiff_t first = std::ssize(pass_.operators);
    const ptrdiff_t count = std::ssize(gradient.operators);
    for (ptrdiff_t writer = count - 1; writer >= 0; --writer) {
      const Strings& outputs = gradient.operators[writer].outputs;
      for (const std::string& output : outputs) {
        if (output != name || !claimed.insert(&output).second) continue;
        return {name, first + writer, &output - outputs.data(), first + count};
      }
    }
    borrowed_.insert(name);
    return {name};
  }

  // Leaves one half, which holds the rows of all.
  void join_halves(std::vector<SparseHalf>& halves, const std::string& stem,
                   const OperatorDef& user) {
    Strings names;
    int renamed = 0;
    for (const auto& [name, writer, output, readers_end] : halves) {
      names.push_back(writer < 0 ? name : term_name(stem, renamed++));
      if (writer < 0) continue;
      pass_.operators[writer].outputs[output] = names.back();
      for (ptrdiff_t reader = writer + 1; reader < readers_end; ++reader) {
        std::ranges::replace(pass_.operators[reader].inputs, name, names.back());
      }
    }
    const std::string joined = stem + "_concat";
    pass_.operators.push_back({.type = "Concat",
                               .inputs = std::move(names),
                               .outputs = {joined, joined + "_split"},
                               .arguments = {{"axis", int64_t{0}}},
                               .device = user.device,
                               .device_id = user.device_id,
                               .tag = user.tag});
    halves = {{joined}};
  }

  void join_sparse_terms(const std::string& blob, Version& version, const OperatorDef& user) {
    if (version.sparse_values.empty()) return;
    if (!version.terms.empty()) {
      fail<GraphError>("blob '", blob, "' gets the sparse gradient '",
                       version.sparse_values[0].name, "' and the dense one '", version.terms[0],
                       "'; expected gradients of one kind");
    }
    if (version.sparse_values.size() > 1) {
      join_halves(version.sparse_indices, indices_name(blob), user);
      join_halves(version.sparse_values, values_name(blob), user);
    }
    pass_.indices[blob] = version.sparse_indices[0].name;
    pass_.gradients[blob] = version.sparse_values[0].name;
  }

  std::span<const OperatorDef> forward_;
  const GradientSource& source_;
  std::deque<Version> versions_;
  std::unordered_map<std::string, Version*> last_versions_;
  std::vector<Uses> uses_;  // by operator
  // Gradients that serve another blob too, as Sum's does its inputs. Nothing may overwrite them.
  std::unordered_set<std::string> borrowed_;
  std::unordered_map<std::string, int> taken_term_names_;
  BackwardPass pass_;
};

}  // namespace

BackwardPass backward_pass(std::span<const OperatorDef> forward, const std::vector<Seed>& seeds,
                           const GradientSource& source) {
  return Differentiator(forward, source).run(seeds);
}

GradientNames add_gradient_operators(NetDef& net, const std::vector<Seed>& seeds) {
  BackwardPass pass = backward_pass(net.operators, seeds);
  std::ranges::move(pass.operators, std::back_inserter(net.operators));
  return std::move(pass.gradients);
}

}  // namespace axfold::graph
