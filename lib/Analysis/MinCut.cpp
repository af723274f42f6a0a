// The low nodes are the source's side of a cut. An edge is paid for if its tail
// is low and its head is wide.

#include "amp/Analysis/MinCut.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/boykov_kolmogorov_max_flow.hpp>

using namespace amp;

namespace {
using FlowTraits =
    boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>;
struct FlowEdge {
  int64_t capacity = 0, residual = 0;
  FlowTraits::edge_descriptor reverse;
};
using FlowGraph =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS,
                          boost::no_property, FlowEdge>;
} // namespace

static void addFlowEdge(FlowGraph &graph, size_t tail, size_t head,
                        int64_t capacity) {
  if (tail == CutProblem::kWide || head == CutProblem::kLow || !capacity)
    return;
  auto forward = add_edge(tail, head, graph).first;
  auto backward = add_edge(head, tail, graph).first;
  graph[forward] = {capacity, 0, backward};
  graph[backward] = {0, 0, forward};
}

static FlowGraph buildFlowGraph(const CutProblem &problem) {
  FlowGraph graph(problem.wideCosts.size());
  for (size_t node = CutProblem::kFirstFree; node < problem.wideCosts.size();
       ++node)
    addFlowEdge(graph, CutProblem::kLow, node, problem.wideCosts[node]);
  for (const auto &[producer, consumers, cost] : problem.values) {
    if (consumers.size() == 1 && consumers.front() != producer) {
      addFlowEdge(graph, producer, consumers.front(), cost);
      addFlowEdge(graph, consumers.front(), producer, cost);
    }
    if (consumers.size() < 2)
      continue;
    // One node for the cast up and one for the cast down, so that consumers
    // share them. No cut is cheaper for crossing a consumer's edge instead.
    size_t up = add_vertex(graph), down = add_vertex(graph);
    addFlowEdge(graph, producer, up, cost);
    addFlowEdge(graph, down, producer, cost);
    for (unsigned consumer : consumers) {
      addFlowEdge(graph, up, consumer, cost);
      addFlowEdge(graph, consumer, down, cost);
    }
  }
  return graph;
}

std::vector<bool> amp::solveMinCut(const CutProblem &problem) {
  FlowGraph graph = buildFlowGraph(problem);
  boost::boykov_kolmogorov_max_flow(
      graph, get(&FlowEdge::capacity, graph), get(&FlowEdge::residual, graph),
      get(&FlowEdge::reverse, graph), get(boost::vertex_index, graph),
      CutProblem::kLow, CutProblem::kWide);

  // What the source still reaches is the smallest side of any minimum cut.
  std::vector<bool> isLow(num_vertices(graph));
  isLow[CutProblem::kLow] = true;
  for (std::vector<size_t> pending = {CutProblem::kLow}; !pending.empty();) {
    size_t node = pending.back();
    pending.pop_back();
    for (auto edge : boost::make_iterator_range(out_edges(node, graph)))
      if (size_t next = target(edge, graph);
          graph[edge].residual > 0 && !isLow[next]) {
        isLow[next] = true;
        pending.push_back(next);
      }
  }
  isLow.resize(problem.wideCosts.size());
  return isLow;
}
