// Takes the fences out of a graph that is not compiled. They would only hinder Grappler there.
#include <vector>

#include "tensorflow/core/common_runtime/optimization_registry.h"
#include "tensorflow/core/graph/graph.h"

namespace tf_dynpool {
namespace {

class NoFences final : public tensorflow::GraphOptimizationPass {
 public:
  absl::Status Run(const tensorflow::GraphOptimizationPassOptions& options) override {
    if (options.graph == nullptr) return absl::OkStatus();
    for (tensorflow::Node* node : (*options.graph)->op_nodes()) {
      if (node->type_string() != "BoundedFence") continue;
      const tensorflow::Edge* source;
      TF_RETURN_IF_ERROR(node->input_edge(0, &source));
      const std::vector<const tensorflow::Edge*> uses(node->out_edges().begin(),
                                                      node->out_edges().end());
      for (const tensorflow::Edge* use : uses) {
        if (use->IsControlEdge()) continue;
        TF_RETURN_IF_ERROR(
            (*options.graph)
                ->UpdateEdge(source->src(), source->src_output(), use->dst(), use->dst_input()));
      }
    }
    return absl::OkStatus();
  }
};

// TensorFlow inlines the functions that it will not compile in phase 10.
REGISTER_OPTIMIZATION(tensorflow::OptimizationPassRegistry::PRE_PLACEMENT, 11, NoFences);

}  // namespace
}  // namespace tf_dynpool
