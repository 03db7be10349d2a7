// Each kind of node is made, read back and changed. The two APIs share their handles, so what one sets the other
// must see.
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iterator>

#include "scenario.h"

__device__ int table[4] = {10, 11, 12, 13};

static CUcontext context() {
  CUcontext current;
  OK(cudaFree(nullptr));
  CU(cuCtxGetCurrent(&current));
  return current;
}

static cudaGraph_t new_graph() {
  CUgraph graph;
  context();
  CU(cuGraphCreate(&graph, 0));
  return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
  CUgraphExec executable;
  CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

static void run(cudaGraphExec_t executable) {
  OK(cudaGraphLaunch(executable, 0));
  OK(cudaStreamSynchronize(0));
}

static void run(cudaGraph_t graph) { run(instantiate(graph)); }

// The parameters of a launch of `store`.
struct Store {
  int *to, value;
  void *arguments[2] = {&to, &value};

  cudaKernelNodeParams for_runtime() { return {(void *)store, dim3(1), dim3(1), 0, arguments}; }

  CUDA_KERNEL_NODE_PARAMS for_driver() {
    CUfunction function;
    OK(cudaGetFuncBySymbol(&function, (void *)store));
    return {function, 1, 1, 1, 1, 1, 1, 0, arguments};
  }
};

static cudaGraphNode_t add_store(cudaGraph_t graph, int *to, int value, std::vector<cudaGraphNode_t> after = {}) {
  Store launch = {to, value};
  const cudaKernelNodeParams parameters = launch.for_runtime();
  cudaGraphNode_t node;
  OK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
  return node;
}

static cudaGraphNode_t add_wait(cudaGraph_t graph, int *flag, std::vector<cudaGraphNode_t> after = {}) {
  void *arguments[] = {&flag};
  const cudaKernelNodeParams parameters = {(void *)wait_for, dim3(1), dim3(1), 0, arguments};
  cudaGraphNode_t node;
  OK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
  return node;
}

SCENARIO(branches_of_a_graph_run_at_once) {
  // OPTIONS: --check memory,sync
  int *flags = filled(3, 0);
  cudaGraph_t graph = new_graph();
  std::vector<cudaGraphNode_t> last;
  // In each round, two nodes wait for their youngest sibling.
  for (int round = 0; round < 40; round++) {
    const cudaGraphNode_t cleared = add_store(graph, flags, 0, last);
    last = {add_wait(graph, flags, {cleared}), add_wait(graph, flags, {cleared}), add_store(graph, flags, 1, {cleared})};
  }
  add_store(graph, flags + 1, 5, {add_wait(graph, flags + 2)});
  add_store(graph, flags + 2, 6, last);
  OK(cudaGraphLaunch(instantiate(graph), 0));
  EXPECT(download(flags, 3) == std::vector<int>({1, 5, 6}));
}

SCENARIO(wide_and_backward_graphs_keep_their_order) {
  const int count = 100;
  int *values = filled(count, 0);
  cudaGraph_t graph = new_graph();
  void *arguments[] = {&values};
  const cudaKernelNodeParams all = {(void *)increment, dim3(1), dim3(count), 0, arguments};
  CUgraphNode last;
  OK(cudaGraphAddKernelNode(&last, graph, nullptr, 0, &all));
  std::vector<int> expected;
  for (int i = 0; i < count; i++) {
    const CUgraphNode earlier = add_store(graph, values + i, i);
    CU(cuGraphAddDependencies(graph, &earlier, &last, NO_EDGE_DATA 1));
    expected.push_back(i + 1);
  }
  run(graph);
  EXPECT(download(values, count) == expected);
}

SCENARIO(edges_are_listed_and_changed) {
  cudaGraph_t graph = new_graph(), clone;
  cudaGraphNode_t a, b, c, from[3], to[3], twin;
  size_t count = 3;
  OK(cudaGraphAddEmptyNode(&a, graph, nullptr, 0));
  CU(cuGraphAddEmptyNode(&b, graph, &a, 1));
  c = add_store(graph, filled(1, 0), 1);
  OK(cudaGraphAddDependencies(graph, &b, &c, NO_EDGE_DATA 1));
  CU(cuGraphGetEdges(graph, from, to, NO_EDGE_DATA &count));
  EXPECT(count == 2 && from[0] == a && to[0] == b && from[1] == b && to[1] == c && !from[2] && !to[2]);
  OK(cudaGraphNodeGetDependencies(c, from, NO_EDGE_DATA &count));
  OK(cudaGraphNodeGetDependentNodes(a, to, NO_EDGE_DATA &count));
  EXPECT(count == 1 && from[0] == b && to[0] == b);
  CU(cuGraphNodeGetDependencies(b, from, NO_EDGE_DATA &count));
  CU(cuGraphNodeGetDependentNodes(b, to, NO_EDGE_DATA &count));
  EXPECT(count == 1 && from[0] == a && to[0] == c);

  CU(cuGraphClone(&clone, graph));
  OK(cudaGraphRemoveDependencies(graph, &a, &b, NO_EDGE_DATA 1));
  CU(cuGraphRemoveDependencies(graph, &b, &c, NO_EDGE_DATA 1));
  CU(cuGraphGetRootNodes(graph, nullptr, &count));
  EXPECT(count == 3);
  CU(cuGraphDestroyNode(a));
  CU(cuGraphGetNodes(graph, from, &count));
  EXPECT(count == 2 && from[0] == b && from[1] == c);

  cudaGraphNodeType type;
  CUgraphNodeType driver_type;
  CU(cuGraphNodeFindInClone(&twin, c, clone));
  OK(cudaGraphNodeGetType(twin, &type));
  CU(cuGraphNodeGetType(b, &driver_type));
  EXPECT(type == cudaGraphNodeTypeKernel && driver_type == CU_GRAPH_NODE_TYPE_EMPTY);
  CU(cuGraphDebugDotPrint(clone, "clone.dot", 0));
  std::ifstream file("clone.dot");
  const std::string dot(std::istreambuf_iterator<char>(file), {});
  EXPECT(dot.find("digraph") == 0 && dot.find("store") != dot.npos && dot.find("->") < dot.rfind("->"));
  CU(cuGraphDestroy(clone));
  EXPECT(cuGraphNodeGetType(twin, &driver_type) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
}

SCENARIO(kernel_nodes_are_changed) {
  int *word = filled(1, 0);
  cudaGraph_t graph = new_graph();
  const cudaGraphNode_t node = add_store(graph, word, 1);
  Store launch = {word, 2};
  CUDA_KERNEL_NODE_PARAMS parameters = launch.for_driver(), read;
  CU(cuGraphKernelNodeSetParams(node, &parameters));
  CU(cuGraphKernelNodeGetParams(node, &read));
  EXPECT(read.func == parameters.func && read.blockDimX == 1 && *(int *)read.kernelParams[1] == 2);
  const cudaGraphExec_t executable = instantiate(graph);
  const auto result = [&] { return run(executable), fetch(word); };
  launch.value = 3;
  EXPECT(result() == 2);
  CU(cuGraphExecKernelNodeSetParams(executable, node, &parameters));
  EXPECT(result() == 3);

  CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_KERNEL};
  any.kernel = {parameters.func, 1, 1, 1, 1, 1, 1, 0, launch.arguments};
  launch.value = 4;
  CU(cuGraphExecNodeSetParams(executable, node, &any));
  EXPECT(result() == 4);
  launch.value = 5;
  CU(cuGraphNodeSetParams(node, &any));
  CUgraphExecUpdateResultInfo info;
  CU(cuGraphExecUpdate(executable, graph, &info));
  EXPECT(info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS && result() == 5);

  unsigned enabled[2];
  OK(cudaMemset(word, 0, 4));
  CU(cuGraphNodeGetEnabled(executable, node, &enabled[0]));
  CU(cuGraphNodeSetEnabled(executable, node, 0));
  OK(cudaGraphNodeGetEnabled(executable, node, &enabled[1]));
  EXPECT(enabled[0] == 1 && enabled[1] == 0 && result() == 0);

  CUgraphNode second;
  launch.value = 6;
  CU(cuGraphAddNode(&second, graph, &node, NO_EDGE_DATA 1, &any));
  EXPECT(cuGraphExecUpdate(executable, graph, &info) == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  EXPECT(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
  run(graph);
  EXPECT(fetch(word) == 6);
}

SCENARIO(kernel_nodes_have_attributes) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t nodes[3];
  for (cudaGraphNode_t &node : nodes) node = add_store(graph, filled(1, 0), 1);
  cudaKernelNodeAttrValue value = {};
  CUkernelNodeAttrValue driver_value = {};
  value.priority = -2;
  driver_value.cooperative = 1;
  OK(cudaGraphKernelNodeSetAttribute(nodes[0], cudaKernelNodeAttributePriority, &value));
  CU(cuGraphKernelNodeSetAttribute(nodes[0], CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &driver_value));
  CU(cuGraphKernelNodeCopyAttributes(nodes[1], nodes[0]));
  OK(cudaGraphKernelNodeCopyAttributes(nodes[2], nodes[1]));
  OK(cudaGraphKernelNodeGetAttribute(nodes[2], cudaKernelNodeAttributeCooperative, &value));
  CU(cuGraphKernelNodeGetAttribute(nodes[2], CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, &driver_value));
  EXPECT(value.cooperative == 1 && driver_value.priority == -2);
}

SCENARIO(copy_nodes_are_changed) {
  int *from = upload<int>({1, 2, 3, 4}), *to = filled(1, 0);
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node;
  const auto copy_of = [&](int index) {
    return cudaMemcpy3DParms{nullptr, {4ul * index}, {from, 16, 16, 1}, nullptr, {}, {to, 4, 4, 1}, {4, 1, 1}, cudaMemcpyDefault};
  };
  const auto driver_copy_of = [&](int index) {
    CUDA_MEMCPY3D copy = {4ul * index};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcDevice = (CUdeviceptr)from, copy.dstDevice = (CUdeviceptr)to;
    copy.WidthInBytes = 4, copy.Height = copy.Depth = 1;
    return copy;
  };
  const auto result = [&](auto runnable) { return run(runnable), fetch(to); };
  cudaMemcpy3DParms copy = copy_of(0);
  CUDA_MEMCPY3D driver_copy = driver_copy_of(2), read;
  OK(cudaGraphAddMemcpyNode(&node, graph, nullptr, 0, &copy));
  EXPECT(result(graph) == 1);
  OK(cudaGraphMemcpyNodeSetParams(node, &(copy = copy_of(1))));
  EXPECT(result(graph) == 2);
  CU(cuGraphMemcpyNodeSetParams(node, &driver_copy));
  CU(cuGraphMemcpyNodeGetParams(node, &read));
  EXPECT(result(graph) == 3 && read.srcXInBytes == 8 && read.srcDevice == (CUdeviceptr)from);
  OK(cudaGraphMemcpyNodeSetParams1D(node, to, from + 3, 4, cudaMemcpyDeviceToDevice));
  EXPECT(result(graph) == 4);
  OK(cudaGraphMemcpyNodeSetParamsToSymbol(node, (const void *)table, from, 4, 8, cudaMemcpyDeviceToDevice));
  run(graph);
  OK(cudaGraphMemcpyNodeSetParamsFromSymbol(node, to, (const void *)table, 4, 8, cudaMemcpyDeviceToDevice));
  EXPECT(result(graph) == 1);

  const cudaGraphExec_t executable = instantiate(graph);
  OK(cudaGraphExecMemcpyNodeSetParams(executable, node, &(copy = copy_of(3))));
  EXPECT(result(executable) == 4);
  CU(cuGraphExecMemcpyNodeSetParams(executable, node, &driver_copy, context()));
  EXPECT(result(executable) == 3);
  OK(cudaGraphExecMemcpyNodeSetParamsToSymbol(executable, node, (const void *)table, from + 1, 4, 4, cudaMemcpyDefault));
  run(executable);
  OK(cudaGraphExecMemcpyNodeSetParamsFromSymbol(executable, node, to, (const void *)table, 4, 4, cudaMemcpyDefault));
  EXPECT(result(executable) == 2 && result(graph) == 1);
}

SCENARIO(memset_nodes_are_changed) {
  int *word = filled(1, 0);
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node;
  const auto result = [&](auto runnable) { return run(runnable), fetch(word); };
  cudaMemsetParams fill = {word, 0, 1, 4, 1, 1};
  CUDA_MEMSET_NODE_PARAMS driver_fill;
  OK(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &fill));
  OK(cudaGraphMemsetNodeSetParams(node, &(fill = {word, 0, 2, 2, 2, 1})));
  CU(cuGraphMemsetNodeGetParams(node, &driver_fill));
  EXPECT(result(graph) == 0x20002 && driver_fill.value == 2 && driver_fill.elementSize == 2 && driver_fill.width == 2);
  driver_fill.value = 3;
  CU(cuGraphMemsetNodeSetParams(node, &driver_fill));
  EXPECT(result(graph) == 0x30003);
  cudaGraphNodeParams any = {cudaGraphNodeTypeMemset};
  any.memset = {word, 0, 4, 1, 4, 1};
  OK(cudaGraphNodeSetParams(node, &any));
  EXPECT(result(graph) == 0x04040404);

  const cudaGraphExec_t executable = instantiate(graph);
  OK(cudaGraphExecMemsetNodeSetParams(executable, node, &fill));
  EXPECT(result(executable) == 0x20002);
  CU(cuGraphExecMemsetNodeSetParams(executable, node, &driver_fill, context()));
  EXPECT(result(executable) == 0x30003);
  any.memset.value = 5;
  OK(cudaGraphExecNodeSetParams(executable, node, &any));
  EXPECT(result(executable) == 0x05050505);
}

static void count_call(void *counter) { ++*static_cast<int *>(counter); }

SCENARIO(host_and_child_nodes_are_changed) {
  int counts[5] = {};
  cudaGraph_t inner = new_graph(), outer = new_graph(), embedded, same;
  cudaGraphNode_t host, child;
  CUDA_HOST_NODE_PARAMS driver_call = {count_call, &counts[0]};
  cudaHostNodeParams call;
  CU(cuGraphAddHostNode(&host, inner, nullptr, 0, &driver_call));
  OK(cudaGraphHostNodeGetParams(host, &call));
  EXPECT(call.fn == count_call && call.userData == &counts[0]);
  CU(cuGraphAddChildGraphNode(&child, outer, nullptr, 0, inner));
  OK(cudaGraphHostNodeSetParams(host, &(call = {count_call, &counts[1]})));
  CU(cuGraphHostNodeGetParams(host, &driver_call));
  EXPECT(driver_call.userData == &counts[1]);
  CU(cuGraphHostNodeSetParams(host, &(driver_call = {count_call, &counts[2]})));

  cudaGraphExec_t executable = instantiate(outer);
  run(executable);
  CU(cuGraphExecChildGraphNodeSetParams(executable, child, inner));
  run(executable);
  executable = instantiate(inner);
  OK(cudaGraphExecHostNodeSetParams(executable, host, &(call = {count_call, &counts[3]})));
  run(executable);
  CU(cuGraphExecHostNodeSetParams(executable, host, &(driver_call = {count_call, &counts[4]})));
  run(executable);
  OK(cudaGraphChildGraphNodeGetGraph(child, &embedded));
  CU(cuGraphChildGraphNodeGetGraph(child, &same));
  EXPECT(embedded == same && embedded != inner);
  run(embedded);
  EXPECT(std::vector<int>(counts, counts + 5) == std::vector<int>({2, 0, 1, 1, 1}));
}

SCENARIO(event_nodes_are_changed) {
  int *flag = pinned<int>();
  cudaEvent_t events[5], read;
  cudaStream_t held;
  for (cudaEvent_t &event : events) OK(cudaEventCreate(&event));
  OK(cudaStreamCreateWithFlags(&held, cudaStreamNonBlocking));
  cudaGraph_t recording = new_graph(), waiting = new_graph();
  cudaGraphNode_t record, wait;
  CU(cuGraphAddEventRecordNode(&record, recording, nullptr, 0, events[0]));
  CU(cuGraphAddEventWaitNode(&wait, waiting, nullptr, 0, events[0]));
  OK(cudaGraphEventRecordNodeSetEvent(record, events[1]));
  EXPECT(cuGraphEventRecordNodeGetEvent(record, &read) == CUDA_SUCCESS && read == events[1]);
  CU(cuGraphEventRecordNodeSetEvent(record, events[2]));
  EXPECT(cudaGraphEventRecordNodeGetEvent(record, &read) == cudaSuccess && read == events[2]);
  OK(cudaGraphEventWaitNodeSetEvent(wait, events[1]));
  EXPECT(cuGraphEventWaitNodeGetEvent(wait, &read) == CUDA_SUCCESS && read == events[1]);
  CU(cuGraphEventWaitNodeSetEvent(wait, events[0]));
  EXPECT(cudaGraphEventWaitNodeGetEvent(wait, &read) == cudaSuccess && read == events[0]);

  const cudaGraphExec_t recorder = instantiate(recording), waiter = instantiate(waiting);
  const auto waiter_is_held_up = [&](cudaEvent_t by) {
    *flag = 0;
    wait_for<<<1, 1, 0, held>>>(flag);
    OK(cudaGraphLaunch(recorder, held));
    OK(cudaGraphLaunch(waiter, 0));
    const bool held_up = cudaEventQuery(by) == cudaErrorNotReady && cudaStreamQuery(0) == cudaErrorNotReady;
    *flag = 1;
    OK(cudaDeviceSynchronize());
    return held_up;
  };
  OK(cudaGraphExecEventRecordNodeSetEvent(recorder, record, events[3]));
  OK(cudaGraphExecEventWaitNodeSetEvent(waiter, wait, events[3]));
  EXPECT(waiter_is_held_up(events[3]));
  CU(cuGraphExecEventRecordNodeSetEvent(recorder, record, events[4]));
  EXPECT(!waiter_is_held_up(events[4]));
  CU(cuGraphExecEventWaitNodeSetEvent(waiter, wait, events[4]));
  EXPECT(waiter_is_held_up(events[4]));
}

SCENARIO(memory_nodes_are_read_back_and_counted) {
  const size_t size = 4 << 20;
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t allocation, release;
  CUDA_MEM_ALLOC_NODE_PARAMS wanted = {{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}}}, driver_read;
  wanted.bytesize = size;
  CU(cuGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &wanted));
  CU(cuGraphAddMemFreeNode(&release, graph, &allocation, 1, wanted.dptr));
  cudaMemAllocNodeParams read;
  CUdeviceptr freed[2];
  OK(cudaGraphMemAllocNodeGetParams(allocation, &read));
  CU(cuGraphMemAllocNodeGetParams(allocation, &driver_read));
  OK(cudaGraphMemFreeNodeGetParams(release, &freed[0]));
  CU(cuGraphMemFreeNodeGetParams(release, &freed[1]));
  EXPECT(read.bytesize == size && driver_read.bytesize == size && (CUdeviceptr)read.dptr == wanted.dptr);
  EXPECT(driver_read.dptr == wanted.dptr && freed[0] == wanted.dptr && freed[1] == wanted.dptr);

  const auto figure = [](CUgraphMem_attribute which) {
    cuuint64_t bytes;
    CU(cuDeviceGetGraphMemAttribute(0, which, &bytes));
    return bytes;
  };
  const cudaGraphExec_t executable = instantiate(graph);
  for (bool by_driver : {false, true}) {
    cuuint64_t zero = 0;
    run(executable);
    EXPECT(figure(CU_GRAPH_MEM_ATTR_USED_MEM_HIGH) >= size && figure(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT) >= size);
    if (by_driver) {
      CU(cuDeviceGraphMemTrim(0));
      CU(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &zero));
    } else {
      OK(cudaDeviceGraphMemTrim(0));
      OK(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &zero));
    }
    EXPECT(figure(CU_GRAPH_MEM_ATTR_USED_MEM_HIGH) == 0 && figure(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT) == 0);
  }
}

SCENARIO(conditional_node_through_the_driver) {
  int *word = filled(1, 0);
  cudaGraph_t graph = new_graph();
  CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
  CUgraphNode node;
  any.conditional = {0, CU_GRAPH_COND_TYPE_SWITCH, 3, nullptr, context()};
  CU(cuGraphConditionalHandleCreate(&any.conditional.handle, graph, context(), 2, CU_GRAPH_COND_ASSIGN_DEFAULT));
  CU(cuGraphAddNode(&node, graph, nullptr, NO_EDGE_DATA 0, &any));
  for (int body = 0; body < 3; body++) add_store(any.conditional.phGraph_out[body], word, 100 + body);
  run(graph);
  EXPECT(fetch(word) == 102);
}

SCENARIO(ways_to_instantiate) {
  int *word = filled(1, 0);
  cudaGraph_t graph = new_graph();
  void *arguments[] = {&word};
  const cudaKernelNodeParams add_one = {(void *)increment, dim3(1), dim3(1), 0, arguments};
  cudaGraphNode_t node, at_fault;
  OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &add_one));
  cudaGraphExec_t executables[4];
  cudaGraphInstantiateParams how = {cudaGraphInstantiateFlagUpload | cudaGraphInstantiateFlagAutoFreeOnLaunch};
  CUDA_GRAPH_INSTANTIATE_PARAMS driver_how = {CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY};
  OK(cudaGraphInstantiate(&executables[0], graph, 0));
  OK(cudaGraphInstantiateWithParams(&executables[1], graph, &how));
  CU(cuGraphInstantiateWithParams(&executables[2], graph, &driver_how));
  EXPECT(how.result_out == cudaGraphInstantiateSuccess && driver_how.result_out == CUDA_GRAPH_INSTANTIATE_SUCCESS);

  // The forms of CUDA 11, which today's header no longer declares.
#undef cuGraphInstantiate
#undef cuGraphExecUpdate
  const auto cuGraphInstantiate = by_name<CUresult(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t)>("cuGraphInstantiate_v2");
  const auto cuGraphExecUpdate = by_name<CUresult(CUgraphExec, CUgraph, CUgraphNode *, CUgraphExecUpdateResult *)>("cuGraphExecUpdate");
  CUgraphExecUpdateResult result;
  CU(cuGraphInstantiate(&executables[3], graph, &at_fault, nullptr, 0));
  EXPECT(cuGraphExecUpdate(executables[3], new_graph(), &at_fault, &result) == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  EXPECT(result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);

  unsigned long long flags;
  cuuint64_t driver_flags;
  OK(cudaGraphExecGetFlags(executables[1], &flags));
  CU(cuGraphExecGetFlags(executables[2], &driver_flags));
  EXPECT(flags == cudaGraphInstantiateFlagAutoFreeOnLaunch && driver_flags == driver_how.flags);
  OK(cudaGraphUpload(executables[0], 0));
  CU(cuGraphUpload(executables[2], 0));
  EXPECT(fetch(word) == 0);
  for (cudaGraphExec_t executable : executables) {
    run(executable);
    CU(cuGraphExecDestroy(executable));
  }
  EXPECT(fetch(word) == 4);
  EXPECT(cuGraphUpload(executables[0], 0) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
}

SCENARIO(user_objects_count_their_references) {
  int destroyed = 0;
  cudaGraph_t graph = new_graph();
  CUuserObject object;
  CU(cuUserObjectCreate(&object, &destroyed, count_call, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  CU(cuUserObjectRetain(object, 2));
  OK(cudaUserObjectRetain(object, 1));
  CU(cuGraphRetainUserObject(graph, object, 2, CU_GRAPH_USER_OBJECT_MOVE));
  CU(cuUserObjectRelease(object, 1));
  OK(cudaUserObjectRelease(object, 1));
  CU(cuGraphReleaseUserObject(graph, object, 1));
  EXPECT(destroyed == 0);
  OK(cudaGraphReleaseUserObject(graph, object, 1));
  EXPECT(destroyed == 1);
}

SCENARIO(capture_through_the_driver) {
  int *word = filled(1, 0);
  cudaGraph_t graph = new_graph(), captured;
  CUstream stream;
  CUstreamCaptureStatus status;
  CUgraphNode seven = add_store(graph, word, 7);
  const CUgraphNode *after;
  size_t count;
  CU(cuStreamCreate(&stream, 0));
  CU(cuStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CU(cuStreamUpdateCaptureDependencies(stream, &seven, NO_EDGE_DATA 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
  CU(cuStreamGetCaptureInfo(stream, &status, nullptr, &captured, &after, NO_EDGE_DATA &count));
  EXPECT(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && captured == graph && count == 1 && after[0] == seven);
  increment<<<1, 1, 0, stream>>>(word);
  CU(cuStreamEndCapture(stream, &captured));
  CU(cuStreamIsCapturing(stream, &status));
  EXPECT(status == CU_STREAM_CAPTURE_STATUS_NONE && fetch(word) == 0);
  run(captured);
  EXPECT(fetch(word) == 8);

  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cudaStreamCaptureMode runtime_mode = cudaStreamCaptureModeGlobal;
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CU(cuThreadExchangeStreamCaptureMode(&mode));
  OK(cudaMalloc(&word, 4));
  OK(cudaThreadExchangeStreamCaptureMode(&runtime_mode));
  EXPECT(mode == CU_STREAM_CAPTURE_MODE_GLOBAL && runtime_mode == cudaStreamCaptureModeRelaxed);
  FAILS(cudaErrorStreamCaptureUnsupported, cudaMalloc(&word, 4));  // WARNING: api-error
}

// Stream memory operations

static CUstreamBatchMemOpParams on_word(CUstreamBatchMemOpType type, void *word, unsigned value) {
  CUstreamBatchMemOpParams operation = {};
  operation.writeValue = {type, (CUdeviceptr)word, {value}};
  return operation;
}

SCENARIO(stream_waits_for_a_value) {
  struct {
    unsigned flags;
    uint32_t value, before, after;
  } const waits[] = {
      {CU_STREAM_WAIT_VALUE_GEQ, 0xfffffff0, 0xffffffef, 3},  // the comparison wraps round
      {CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5},
      {CU_STREAM_WAIT_VALUE_AND, 6, 9, 4},
      {CU_STREAM_WAIT_VALUE_NOR, 0xffff0000, 0xffff, 0xfffe},
  };
  CUstream waiting, writing;
  const CUdeviceptr word = (CUdeviceptr)filled<uint64_t>(1, 0);
  CU(cuStreamCreate(&waiting, CU_STREAM_NON_BLOCKING));
  CU(cuStreamCreate(&writing, CU_STREAM_NON_BLOCKING));
  for (const auto &wait : waits) {
    CU(cuStreamWriteValue32(waiting, word, wait.before, 0));
    CU(cuStreamWaitValue32(waiting, word, wait.value, wait.flags));
    EXPECT(cuStreamQuery(waiting) == CUDA_ERROR_NOT_READY);
    store<<<1, 1, 0, writing>>>((int *)word, wait.after);
    CU(cuStreamSynchronize(waiting));
  }
  CU(cuStreamWaitValue64(waiting, word, 1ull << 32, CU_STREAM_WAIT_VALUE_GEQ));
  EXPECT(cuStreamQuery(waiting) == CUDA_ERROR_NOT_READY);
  CU(cuStreamWriteValue64(writing, word, 3ull << 32, 0));
  CU(cuStreamSynchronize(waiting));
  EXPECT(fetch((uint64_t *)word) == 3ull << 32);
  EXPECT(cuStreamWriteValue64(0, word + 4, 0, 0) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
  EXPECT(cuStreamWaitValue32(0, word + 8, 0, 0) == CUDA_ERROR_INVALID_VALUE);   // ERROR: out-of-bounds
}

SCENARIO(streams_that_wait_for_each_other_are_a_deadlock) {
  CUstream first, second;
  const CUdeviceptr words = (CUdeviceptr)filled<int>(2, 0);
  CU(cuStreamCreate(&first, CU_STREAM_NON_BLOCKING));
  CU(cuStreamCreate(&second, CU_STREAM_NON_BLOCKING));
  store<<<1, 1, 0, first>>>((int *)words, 1);
  CU(cuStreamWaitValue32(first, words, 2, CU_STREAM_WAIT_VALUE_EQ));  // ERROR: deadlock
  CU(cuStreamWriteValue32(first, words + 4, 1, 0));
  CU(cuStreamWaitValue32(second, words + 4, 1, CU_STREAM_WAIT_VALUE_GEQ));  // ERROR: deadlock
  CU(cuStreamWriteValue32(second, words, 2, 0));
  EXPECT(cuStreamSynchronize(second) == CUDA_ERROR_LAUNCH_FAILED);
}

SCENARIO(a_value_that_comes_late_is_no_deadlock) {
  CUstream waiting, writing;
  const CUdeviceptr word = (CUdeviceptr)filled<int>(1, 0);
  CU(cuStreamCreate(&waiting, CU_STREAM_NON_BLOCKING));
  CU(cuStreamCreate(&writing, CU_STREAM_NON_BLOCKING));
  CU(cuStreamWaitValue32(waiting, word, 1, CU_STREAM_WAIT_VALUE_EQ));
  CU(cuLaunchHostFunc(writing, [](void *) { usleep(400000); }, nullptr));
  CU(cuStreamWriteValue32(writing, word, 1, 0));
  CU(cuStreamSynchronize(waiting));
}

SCENARIO(batches_of_memory_operations) {
  int *words = pinned<int>(2);
  CUstreamBatchMemOpParams batch[] = {on_word(CU_STREAM_MEM_OP_WAIT_VALUE_32, words, 1),
                                      on_word(CU_STREAM_MEM_OP_BARRIER, nullptr, 0),
                                      on_word(CU_STREAM_MEM_OP_WRITE_VALUE_32, words + 1, 7)};
  CU(cuStreamBatchMemOp(0, 3, batch, 0));
  EXPECT(cuStreamQuery(0) == CUDA_ERROR_NOT_READY && words[1] == 0);
  words[0] = 1;
  CU(cuStreamSynchronize(0));
  EXPECT(words[1] == 7);

  cudaGraph_t graph = new_graph();
  CUgraphNode node;
  CUDA_BATCH_MEM_OP_NODE_PARAMS parameters = {context(), 3, batch}, read;
  EXPECT(cuGraphAddBatchMemOpNode(&node, graph, nullptr, 0, nullptr) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
  CU(cuGraphAddBatchMemOpNode(&node, graph, nullptr, 0, &parameters));
  batch[2].writeValue.value = 8;
  CU(cuGraphBatchMemOpNodeGetParams(node, &read));
  EXPECT(read.count == 3 && read.ctx == context() && read.paramArray[2].writeValue.value == 7);
  CU(cuGraphBatchMemOpNodeSetParams(node, &parameters));
  const cudaGraphExec_t executable = instantiate(graph);
  batch[2].writeValue.value = 9;
  EXPECT((run(executable), words[1] == 8));
  CU(cuGraphExecBatchMemOpNodeSetParams(executable, node, &parameters));
  EXPECT((run(executable), words[1] == 9));

  CU(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CU(cuStreamWriteValue32(CU_STREAM_PER_THREAD, (CUdeviceptr)(words + 1), 10, 0));
  CU(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
  EXPECT(words[1] == 9 && (run(graph), words[1] == 10));
}
