// The low nodes are the source's side of a cut. An edge is paid for if its tail
// is low and its head is wide.

#include "amp/Analysis/MinCut.h"

#include <boost/graph/boykov_kolmogorov_max_flow.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/range/iterator_range_core.hpp>

#include <numeric>

using namespace amp;

using FlowGraph =
    boost::compressed_sparse_row_graph<boost::directedS, boost::no_property,
                                       boost::no_property, boost::no_property,
                                       unsigned, unsigned>;

namespace {
/// A pair of edges, with a capacity each way.
struct Link {
  unsigned tail, head;
  int64_t forward, backward;
};

/// The edges are in the order of their tails.
struct Network {
  Network(const std::vector<Link> &links, unsigned nodes);

  FlowGraph graph;
  std::vector<int64_t> capacities;
  std::vector<FlowGraph::edge_descriptor> reverses;
};
} // namespace

Network::Network(const std::vector<Link> &links, unsigned nodes)
    : capacities(2 * links.size()), reverses(2 * links.size()) {
  std::vector<unsigned> next(nodes + 1);
  for (const Link &link : links) {
    ++next[link.tail + 1];
    ++next[link.head + 1];
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<std::pair<unsigned, unsigned>> ends(2 * links.size());
  for (const auto &[tail, head, forward, backward] : links) {
    unsigned there = next[tail]++, back = next[head]++;
    ends[there] = {tail, head};
    ends[back] = {head, tail};
    capacities[there] = forward;
    capacities[back] = backward;
    reverses[there] = {head, back};
    reverses[back] = {tail, there};
  }
  graph = FlowGraph(boost::edges_are_sorted, ends.begin(), ends.end(), nodes,
                    ends.size());
}

static Network buildNetwork(const CutProblem &problem) {
  std::vector<Link> links;
  auto join = [&](unsigned tail, unsigned head, int64_t forward,
                  int64_t backward = 0) {
    if (tail == CutProblem::kWide || head == CutProblem::kLow)
      forward = 0;
    if (head == CutProblem::kWide || tail == CutProblem::kLow)
      backward = 0;
    if (forward || backward)
      links.push_back({tail, head, forward, backward});
  };
  unsigned nodes = problem.wideCosts.size();
  for (unsigned node = CutProblem::kFirstFree; node < nodes; ++node)
    join(CutProblem::kLow, node, problem.wideCosts[node]);
  for (const auto &[producer, consumers, cost] : problem.values) {
    if (consumers.size() == 1 && consumers.front() != producer)
      join(producer, consumers.front(), cost, cost);
    if (consumers.size() < 2)
      continue;
    // One node for the cast up and one for the cast down, so that consumers
    // share them. No cut is cheaper for crossing a consumer's edge instead.
    unsigned up = nodes++, down = nodes++;
    join(producer, up, cost);
    join(down, producer, cost);
    for (unsigned consumer : consumers) {
      join(up, consumer, cost);
      join(consumer, down, cost);
    }
  }
  return {links, nodes};
}

std::vector<bool> amp::solveMinCut(const CutProblem &problem) {
  Network network = buildNetwork(problem);
  const FlowGraph &graph = network.graph;
  std::vector<int64_t> residuals(network.capacities.size());
  auto byEdge = [&](auto &values) {
    return boost::make_iterator_property_map(values.begin(),
                                             get(boost::edge_index, graph));
  };
  boost::boykov_kolmogorov_max_flow(network.graph, byEdge(network.capacities),
                                    byEdge(residuals), byEdge(network.reverses),
                                    get(boost::vertex_index, graph),
                                    CutProblem::kLow, CutProblem::kWide);

  // What the source still reaches is the smallest side of any minimum cut.
  std::vector<bool> isLow(num_vertices(graph));
  isLow[CutProblem::kLow] = true;
  for (std::vector<unsigned> pending = {CutProblem::kLow}; !pending.empty();) {
    unsigned node = pending.back();
    pending.pop_back();
    for (auto edge : boost::make_iterator_range(out_edges(node, graph)))
      if (unsigned next = target(edge, graph);
          residuals[edge.idx] > 0 && !isLow[next]) {
        isLow[next] = true;
        pending.push_back(next);
      }
  }
  isLow.resize(problem.wideCosts.size());
  return isLow;
}
