// What the reference forbids in graphs, in their updates and in capture, and how graphs use memory.
#include <functional>
#include <thread>

#include "scenario.h"

using Nodes = std::vector<cudaGraphNode_t>;

static cudaGraph_t new_graph() {
  cudaGraph_t graph;
  OK(cudaGraphCreate(&graph, 0));
  return graph;
}

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned flags = 0) {
  cudaGraphExec_t executable;
  OK(cudaGraphInstantiateWithFlags(&executable, graph, flags));
  return executable;
}

static cudaGraph_t captured(std::function<void(cudaStream_t)> work) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

static cudaGraphNode_t first_node(cudaGraph_t graph) {
  cudaGraphNode_t node;
  size_t count = 1;
  OK(cudaGraphGetNodes(graph, &node, &count));
  return node;
}

static cudaGraphNode_t add_empty(cudaGraph_t graph, Nodes after = {}) {
  cudaGraphNode_t node;
  OK(cudaGraphAddEmptyNode(&node, graph, after.data(), after.size()));
  return node;
}

template <class... Arguments>
cudaGraphNode_t add_kernel(cudaGraph_t graph, Nodes after, void (*kernel)(Arguments...), Arguments... values) {
  void *arguments[] = {(void *)&values...};
  const cudaKernelNodeParams parameters = {(void *)kernel, 1, 1, 0, arguments};
  cudaGraphNode_t node;
  OK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
  return node;
}

static cudaMemAllocNodeParams of_size(size_t bytes) {
  return {{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}}, nullptr, 0, bytes};
}

static cudaGraphExecUpdateResultInfo update(cudaGraphExec_t executable, cudaGraph_t graph) {
  cudaGraphExecUpdateResultInfo info;
  const cudaError_t error = cudaGraphExecUpdate(executable, graph, &info);
  EXPECT(error == (info.result ? cudaErrorGraphExecUpdateFailure : cudaSuccess) && cudaGetLastError() == error);
  return info;
}

static cudaError_t add_if(cudaGraph_t graph, cudaGraphConditionalHandle handle, cudaGraph_t *body, unsigned size = 1) {
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  cudaGraphNode_t node;
  parameters.conditional = {handle, cudaGraphCondTypeIf, size};
  const cudaError_t error = cudaGraphAddNode(&node, graph, nullptr, NO_EDGE_DATA 0, &parameters);
  if (error == cudaSuccess) *body = parameters.conditional.phGraph_out[0];
  return error;
}

static cudaGraphConditionalHandle new_condition(cudaGraph_t graph, unsigned value = 1) {
  cudaGraphConditionalHandle handle;
  OK(cudaGraphConditionalHandleCreate(&handle, graph, value, cudaGraphCondAssignDefault));
  return handle;
}

// Updates

SCENARIO(update_pairs_nodes_from_the_sinks_back) {
  int *words = filled(2, 0);
  cudaGraphNode_t stores[2], join;
  const auto two_stores = [&](int value, int made_first) {
    cudaGraph_t graph = new_graph();
    for (int i : {made_first, 1 - made_first}) stores[i] = add_kernel(graph, {}, store, words + i, value);
    join = add_empty(graph, {stores[0], stores[1]});
    return graph;
  };
  cudaGraphExec_t executable = instantiate(two_stores(1, 0));
  OK(cudaGraphNodeSetEnabled(executable, stores[0], 0));
  EXPECT(!update(executable, two_stores(2, 1)).result);
  OK(cudaGraphLaunch(executable, 0));
  EXPECT(download(words, 2) == std::vector<int>({0, 2}));

  cudaGraph_t chain = new_graph(), loose = new_graph(), other_type = new_graph();
  join = add_empty(chain, {add_empty(chain, {add_empty(chain)})});
  cudaGraphExecUpdateResultInfo info = update(executable, chain);
  EXPECT(info.result == cudaGraphExecUpdateErrorTopologyChanged && info.errorNode == join);
  add_empty(loose, {add_empty(loose)});
  join = add_empty(loose);
  info = update(executable, loose);
  EXPECT(info.result == cudaGraphExecUpdateErrorTopologyChanged && info.errorNode == join);
  const cudaGraphNode_t empty = add_empty(other_type);
  add_empty(other_type, {add_kernel(other_type, {}, store, words, 3), empty});
  info = update(executable, other_type);
  EXPECT(info.result == cudaGraphExecUpdateErrorNodeTypeChanged && info.errorNode == empty);
}

SCENARIO(update_names_the_edge_that_does_not_match) {
  cudaGraphNode_t roots[2], last;
  const auto two_sinks = [&](int which) {
    cudaGraph_t graph = new_graph();
    for (cudaGraphNode_t &root : roots) root = add_empty(graph);
    add_empty(graph, {roots[0], roots[1]});
    last = add_empty(graph, {roots[which]});
    return graph;
  };
  cudaGraphExec_t executable = instantiate(two_sinks(0));
  const cudaGraphExecUpdateResultInfo info = update(executable, two_sinks(1));
  EXPECT(info.result == cudaGraphExecUpdateErrorTopologyChanged && info.errorNode == last && info.errorFromNode == roots[1]);
}

SCENARIO(update_keeps_a_kernels_device_and_attributes) {
  // OPTIONS: --devices 2
  int *word = filled(1, 0);
  const auto with = [&](cudaKernelNodeAttrID id, int number) {
    cudaGraph_t graph = new_graph();
    cudaKernelNodeAttrValue value = {};
    value.priority = number;
    OK(cudaGraphKernelNodeSetAttribute(add_kernel(graph, {}, store, word, 1), id, &value));
    return graph;
  };
  cudaGraph_t plain = with(cudaKernelNodeAttributePriority, 0), urgent = with(cudaKernelNodeAttributePriority, -1);
  cudaGraphExec_t executable = instantiate(plain);
  EXPECT(!update(executable, urgent).result);
  EXPECT(update(instantiate(plain, cudaGraphInstantiateFlagUseNodePriority), urgent).result == cudaGraphExecUpdateErrorAttributesChanged);
  EXPECT(update(executable, with(cudaKernelNodeAttributeCooperative, 1)).result == cudaGraphExecUpdateErrorAttributesChanged);
  OK(cudaSetDevice(1));
  EXPECT(update(executable, with(cudaKernelNodeAttributePriority, 0)).result == cudaGraphExecUpdateErrorUnsupportedFunctionChange);
}

SCENARIO(update_keeps_the_place_and_shape_of_transfers) {
  // OPTIONS: --devices 2
  int *near = filled(64, 0), *host = pinned<int>(64);
  OK(cudaSetDevice(1));
  int *far = filled(64, 0);
  OK(cudaSetDevice(0));
  const auto copy = [&](int *from, size_t rows = 1) {
    return captured([&](cudaStream_t stream) { OK(cudaMemcpy2DAsync(near, 8, from, 8, 4, rows, cudaMemcpyDefault, stream)); });
  };
  const auto fill = [&](size_t width, size_t rows) {
    return captured([&](cudaStream_t stream) { OK(cudaMemset2DAsync(near, 16, 0, width, rows, stream)); });
  };
  cudaGraph_t line = copy(near + 8), box = copy(near + 8, 2);
  cudaGraphExec_t executable = instantiate(line);
  EXPECT(!update(executable, copy(near + 16)).result && !update(instantiate(fill(4, 1)), fill(8, 1)).result);
  for (int *from : {far, host}) EXPECT(update(executable, copy(from)).result == cudaGraphExecUpdateErrorParametersChanged);
  EXPECT(update(instantiate(fill(4, 2)), fill(8, 2)).result == cudaGraphExecUpdateErrorParametersChanged);
  EXPECT(update(instantiate(fill(4, 1)), fill(4, 2)).result == cudaGraphExecUpdateErrorParametersChanged);

  cudaArray_t array;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  OK(cudaMallocArray(&array, &format, 4, 4));
  cudaGraph_t from_array = captured([&](cudaStream_t stream) { OK(cudaMemcpy2DFromArrayAsync(near, 8, array, 0, 0, 4, 1, cudaMemcpyDefault, stream)); });
  EXPECT(update(executable, from_array).result == cudaGraphExecUpdateErrorParametersChanged);

  const cudaGraphNode_t node = first_node(line);
  FAILS(cudaErrorInvalidValue, cudaGraphExecMemcpyNodeSetParams1D(executable, node, near, host, 4, cudaMemcpyDefault));  // WARNING: api-error
  FAILS(cudaErrorInvalidValue, cudaGraphExecMemcpyNodeSetParams1D(executable, node, near, near + 1, 0, cudaMemcpyDefault));  // WARNING: api-error
  FAILS(cudaErrorInvalidValue, cudaGraphExecMemcpyNodeSetParams1D(instantiate(box), first_node(box), near, near + 1, 4, cudaMemcpyDefault));  // WARNING: api-error
  OK(cudaGraphDestroyNode(node));
  FAILS(cudaErrorInvalidValue, cudaGraphNodeSetEnabled(executable, node, 0));  // WARNING: api-error
}

SCENARIO(update_reaches_into_conditional_bodies) {
  int *word = filled(1, 0);
  const auto store_if = [&](unsigned condition, int value, unsigned size = 1) {
    cudaGraph_t graph = new_graph(), body;
    OK(add_if(graph, new_condition(graph, condition), &body, size));
    add_kernel(body, {}, store, word, value);
    return graph;
  };
  cudaGraphExec_t executable = instantiate(store_if(0, 1));
  cudaGraph_t source = store_if(1, 2);
  EXPECT(!update(executable, source).result);
  OK(cudaGraphDestroy(source));
  EXPECT(update(executable, store_if(1, 3, 2)).result == cudaGraphExecUpdateErrorParametersChanged);
  OK(cudaGraphLaunch(executable, 0));
  EXPECT(fetch(word) == 2);
}

SCENARIO(kernel_node_keeps_the_context_that_it_is_given) {
  int *word = filled(1, 0), value = 1;
  void *arguments[] = {&word, &value};
  CUDA_KERNEL_NODE_PARAMS parameters = {nullptr, 1, 1, 1, 1, 1, 1, 0, arguments}, read;
  CUgraph graphs[] = {new_graph(), new_graph()};
  CUgraphNode node;
  OK(cudaGetKernel(&parameters.kern, (void *)store));
  CU(cuGraphAddKernelNode(&node, graphs[0], nullptr, 0, &parameters));
#if CUDA_VERSION >= 13000
  CU(cuCtxCreate(&parameters.ctx, nullptr, 0, 0));
#else
  CU(cuCtxCreate(&parameters.ctx, 0, 0));
#endif
  CU(cuCtxPopCurrent(&read.ctx));
  CU(cuGraphAddKernelNode(&node, graphs[1], nullptr, 0, &parameters));
  EXPECT(cuGraphKernelNodeGetParams(node, &read) == CUDA_SUCCESS && read.ctx == parameters.ctx);
  const cudaGraphExec_t executable = instantiate(graphs[1]);
  EXPECT(update(executable, graphs[0]).result == cudaGraphExecUpdateErrorUnsupportedFunctionChange);
  CU(cuCtxDestroy(parameters.ctx));
  FAILS(cudaErrorContextIsDestroyed, cudaGraphLaunch(executable, 0));  // WARNING: api-error
}

// Structure

SCENARIO(graph_with_memory_nodes_is_unique) {
  cudaGraph_t graph = new_graph(), other = new_graph(), clone;
  cudaGraphNode_t allocation, release, node;
  cudaMemAllocNodeParams memory = of_size(256);
  OK(cudaGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &memory));
  OK(cudaGraphAddMemFreeNode(&release, other, nullptr, 0, memory.dptr));
  FAILS(cudaErrorInvalidValue, cudaGraphAddMemFreeNode(&node, graph, &allocation, 1, memory.dptr));  // WARNING: api-error
  FAILS(cudaErrorInvalidValue, cudaGraphAddMemFreeNode(&node, other, &release, 1, memory.dptr));  // WARNING: api-error
  FAILS(cudaErrorNotSupported, cudaGraphClone(&clone, other));  // WARNING: api-error
  FAILS(cudaErrorNotSupported, cudaGraphDestroyNode(add_empty(graph)));  // WARNING: api-error
  cudaGraphNodeParams change = {cudaGraphNodeTypeMemFree};
  change.free.dptr = memory.dptr;
  FAILS(cudaErrorNotSupported, cudaGraphNodeSetParams(release, &change));  // WARNING: api-error
  cudaGraphExec_t first = instantiate(graph), second;
  FAILS(cudaErrorNotSupported, cudaGraphInstantiateWithFlags(&second, graph, 0));  // WARNING: api-error
  OK(cudaGraphExecDestroy(first));
  OK(cudaGraphLaunch(instantiate(graph), 0));
  OK(cudaGraphLaunch(instantiate(other), 0));

  OK(cudaGraphAddChildGraphNode(&node, new_graph(), nullptr, 0, new_graph()));
  OK(cudaGraphChildGraphNodeGetGraph(node, &clone));
  FAILS(cudaErrorNotSupported, cudaGraphAddMemAllocNode(&node, clone, nullptr, 0, &memory));  // WARNING: api-error
}

SCENARIO(graph_is_moved_into_its_parent) {
  int *word = filled(1, 0), *scratch;
  cudaGraph_t parent = new_graph(), child = captured([&](cudaStream_t stream) {
    OK(cudaMallocAsync(&scratch, 4, stream));
    store<<<1, 1, 0, stream>>>(scratch, 4);
    OK(cudaMemcpyAsync(word, scratch, 4, cudaMemcpyDefault, stream));
    OK(cudaFreeAsync(scratch, stream));
  });
  cudaGraphNode_t node;
  cudaGraphExec_t never;
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeGraph};
  parameters.graph.graph = child;
  FAILS(cudaErrorNotSupported, cudaGraphAddNode(&node, parent, nullptr, NO_EDGE_DATA 0, &parameters));  // WARNING: api-error
  *reinterpret_cast<int *>(&parameters.graph.graph + 1) = 1;  // ownership, which CUDA 12.8's header lacks
  OK(cudaGraphAddNode(&node, parent, nullptr, NO_EDGE_DATA 0, &parameters));
  FAILS(cudaErrorInvalidValue, cudaGraphDestroy(child));  // WARNING: api-error
  FAILS(cudaErrorInvalidValue, cudaGraphInstantiateWithFlags(&never, child, 0));  // WARNING: api-error
  FAILS(cudaErrorNotSupported, cudaGraphClone(&child, parent));  // WARNING: api-error
  OK(cudaGraphLaunch(instantiate(parent), 0));
  EXPECT(fetch(word) == 4);
}

SCENARIO(conditional_nodes_have_rules) {
  cudaGraph_t graph = new_graph(), body, other;
  cudaGraphNode_t host;
  cudaGraphExec_t never;
  cudaGraphInstantiateParams outcome = {};
  const cudaGraphConditionalHandle handle = new_condition(graph);
  FAILS(cudaErrorInvalidValue, cudaGraphInstantiateWithParams(&never, graph, &outcome));  // WARNING: api-error
  EXPECT(outcome.result_out == 5);  // cudaGraphInstantiateConditionalHandleUnused
  FAILS(cudaErrorInvalidValue, add_if(new_graph(), handle, &other));  // WARNING: api-error, elsewhere
  OK(add_if(graph, handle, &body));
  OK(add_if(body, new_condition(graph), &body));
  FAILS(cudaErrorNotSupported, cudaGraphClone(&other, graph));  // WARNING: api-error
  const cudaHostNodeParams call = {[](void *) {}};
  OK(cudaGraphAddHostNode(&host, body, nullptr, 0, &call));
  FAILS(cudaErrorInvalidValue, cudaGraphInstantiateWithParams(&never, graph, &outcome));  // WARNING: api-error
  EXPECT(outcome.result_out == cudaGraphInstantiateInvalidStructure && outcome.errNode_out == host);
  OK(cudaGraphDestroyNode(host));
  instantiate(graph);
  FAILS(cudaErrorNotSupported, cudaGraphInstantiateWithFlags(&never, graph, 0));  // WARNING: api-error
}

#if CUDA_VERSION < 13000
#define cudaGraphAddDependencies cudaGraphAddDependencies_v2
#define cudaGraphRemoveDependencies cudaGraphRemoveDependencies_v2
#define cudaGraphGetEdges cudaGraphGetEdges_v2
#endif

SCENARIO(edges_keep_their_data) {
  int *word = filled(1, 0);
  cudaGraph_t graph = new_graph();
  const cudaGraphNode_t first = add_kernel(graph, {}, store, word, 1), second = add_kernel(graph, {}, store, word, 2);
  const cudaGraphEdgeData programmatic = {cudaGraphKernelNodePortProgrammatic, 0, cudaGraphDependencyTypeProgrammatic};
  const cudaGraphEdgeData both[] = {programmatic, programmatic};
  cudaGraphNode_t from[] = {first, first}, to[] = {second, add_empty(graph)};
  FAILS(cudaErrorInvalidValue, cudaGraphAddDependencies(graph, from, to, both, 2));  // WARNING: api-error
  OK(cudaGraphAddDependencies(graph, from, to, both, 1));
  FAILS(cudaErrorInvalidValue, cudaGraphRemoveDependencies(graph, from, to, nullptr, 1));  // WARNING: api-error
  OK(cudaGraphRemoveDependencies(graph, from, to, both, 1));

  cudaStream_t stream = new_stream();
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {1, 1, 0, stream, &early, 1};
  graph = new_graph();
  from[0] = add_kernel(graph, {}, store, word, 1);
  OK(cudaStreamBeginCaptureToGraph(stream, graph, from, both, 1, cudaStreamCaptureModeGlobal));
  store<<<1, 1, 0, stream>>>(word, 2);
  OK(cudaLaunchKernelEx(&config, store, word, 3));
  OK(cudaStreamEndCapture(stream, &graph));
  cudaGraphEdgeData read[2];
  size_t count = 2;
  OK(cudaGraphGetEdges(graph, from, to, read, &count));
  EXPECT(count == 2 && !memcmp(read, both, sizeof both));
}

SCENARIO(any_number_of_branches_run_at_once) {
  // OPTIONS: --check memory,sync
  const int count = 100;
  int *flags = filled(count + 1, 0);
  cudaGraph_t graph = new_graph();
  // Each branch waits for the one that was made after it.
  for (int i = 0; i < count; i++)
    add_kernel(graph, {add_kernel(graph, {}, wait_for, (volatile int *)flags + i + 1)}, store, flags + i, 1);
  add_kernel(graph, {}, store, flags + count, 1);
  OK(cudaGraphLaunch(instantiate(graph), 0));
  EXPECT(fetch(flags) == 1);
}

// Memory

static size_t free_bytes() {
  size_t free, total;
  OK(cudaMemGetInfo(&free, &total));
  return free;
}

SCENARIO(graph_takes_memory_only_while_it_needs_it) {
  int *word = filled(1, 0), *scratch[4];
  const size_t before = free_bytes(), size = before / 3 * 2;
  cudaGraphExec_t in_turn = instantiate(captured([&](cudaStream_t stream) {
    for (int *&each : scratch) {
      OK(cudaMallocAsync(&each, size, stream));
      store<<<1, 1, 0, stream>>>(each, 1);
      OK(cudaFreeAsync(each, stream));
    }
  }));
  cudaGraphExec_t at_once = instantiate(captured([&](cudaStream_t stream) {
    store<<<1, 1, 0, stream>>>(word, 1);
    for (int *&each : scratch) OK(cudaMallocAsync(&each, size, stream));
  }));
  EXPECT(free_bytes() == before);
  OK(cudaGraphLaunch(in_turn, 0));
  FAILS(cudaErrorMemoryAllocation, cudaGraphLaunch(at_once, 0));  // WARNING: launch-limit
  EXPECT(fetch(word) == 0 && free_bytes() == before - size);
  OK(cudaDeviceGraphMemTrim(0));
  EXPECT(free_bytes() == before);
}

SCENARIO(graph_memory_is_fresh_at_each_launch) {
  for (size_t size : {4, 100 << 20}) {
    int *seen = filled(1, 0), *scratch;
    cudaGraphExec_t executable = instantiate(captured([&](cudaStream_t stream) {
      OK(cudaMallocAsync(&scratch, size, stream));
      OK(cudaMemcpyAsync(seen, scratch, 4, cudaMemcpyDefault, stream));
      OK(cudaMemsetAsync(scratch, 0, size, stream));
      OK(cudaFreeAsync(scratch, stream));
    }));
    for (int launch = 0; launch < 3; launch++) OK(cudaGraphLaunch(executable, 0));
    EXPECT(unsigned(fetch(seen)) == 0xcdcdcdcd);
  }
}

SCENARIO(use_after_a_graphs_free_is_caught_before_its_next_launch) {
  int *go = pinned<int>(), *scratch;
  cudaGraphExec_t executable = instantiate(captured([&](cudaStream_t stream) {
    OK(cudaMallocAsync(&scratch, 4, stream));
    OK(cudaFreeAsync(scratch, stream));
  }));
  wait_for<<<1, 1>>>(go);
  OK(cudaGraphLaunch(executable, 0));
  store<<<1, 1>>>(scratch, 1);  // ERROR: use-after-free, elsewhere
  OK(cudaGraphLaunch(executable, 0));
  *go = 1;
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

SCENARIO(allocation_node_opens_only_its_own_memory) {
  // OPTIONS: --devices 2
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node;
  const cudaMemAccessDesc for_second = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
  cudaMemAllocNodeParams open = of_size(4), closed = of_size(4), read;
  open.accessDescs = &for_second, open.accessDescCount = 1;
  OK(cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &closed));
  OK(cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &open));
  OK(cudaGraphMemAllocNodeGetParams(node, &read));
  EXPECT(read.accessDescCount == 1 && read.accessDescs[0].location.id == 1);
  OK(cudaGraphLaunch(instantiate(graph), 0));
  OK(cudaDeviceSynchronize());
  OK(cudaSetDevice(1));
  store<<<1, 1>>>((int *)open.dptr, 1);
  OK(cudaDeviceSynchronize());
  store<<<1, 1>>>((int *)closed.dptr, 1);  // ERROR: invalid-address, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

// Capture

SCENARIO(capture_forbids_waits_and_registration) {
  cudaStream_t stream = new_stream(), other = new_stream();
  cudaEvent_t event;
  cudaGraph_t graph;
  static int table[16];
  OK(cudaEventCreate(&event));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  OK(cudaStreamSynchronize(other));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(other));  // WARNING: api-error
  FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamQuery(other));  // WARNING: api-error
  FAILS(cudaErrorStreamCaptureUnsupported, cudaEventSynchronize(event));  // WARNING: api-error
  FAILS(cudaErrorStreamCaptureUnsupported, cudaHostRegister(table, sizeof table, 0));  // WARNING: api-error
  OK(cudaStreamDestroy(stream));
  OK(cudaStreamSynchronize(other));
}

SCENARIO(capture_guards_its_graph_and_the_legacy_stream) {
  cudaStream_t stream = new_stream(cudaStreamDefault);
  cudaStreamCaptureStatus status;
  cudaGraph_t graph = new_graph();
  const cudaGraphNode_t node = add_empty(graph);
  OK(cudaStreamBeginCaptureToGraph(stream, graph, &node, nullptr, 1, cudaStreamCaptureModeGlobal));
  FAILS(cudaErrorStreamCaptureImplicit, cudaStreamIsCapturing(cudaStreamLegacy, &status));
  FAILS(cudaErrorIllegalState, cudaGraphDestroyNode(node));  // WARNING: api-error
  FAILS(cudaErrorIllegalState, cudaGraphDestroy(graph));  // WARNING: api-error
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphDestroy(graph));
}
