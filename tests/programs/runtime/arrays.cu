// Arrays, textures and surfaces; virtual memory; clusters and tensor maps.
#include <cuda.h>
#include <unistd.h>

#include <cstring>

#include "scenario.h"

__global__ void fetch_2d(cudaTextureObject_t texture, float x, float y, float *out) { *out = tex2D<float>(texture, x, y); }

__global__ void fetch_level(cudaTextureObject_t texture, float level, float *out) { *out = tex2DLod<float>(texture, .5f, .5f, level); }

__global__ void fetch_linear(cudaTextureObject_t texture, int i, int *out) { *out = tex1Dfetch<int>(texture, i); }

__global__ void draw(cudaSurfaceObject_t surface) { surf2Dwrite(9.f, surface, 4, 1); }

static const cudaChannelFormatDesc floats = {32, 0, 0, 0, cudaChannelFormatKindFloat};

static float sample(cudaTextureObject_t texture, float x, float y) {
  float *out = filled(1, -1.f);
  fetch_2d<<<1, 1>>>(texture, x, y, out);
  return fetch(out);
}

SCENARIO(array_copies) {
  cudaArray_t volume, plane;
  float in[2][3][4], out[2][2] = {};
  for (int i = 0; i < 24; i++) in[i / 12][i / 4 % 3][i % 4] = i;
  OK(cudaMalloc3DArray(&volume, &floats, {4, 3, 2}));
  OK(cudaMallocArray(&plane, &floats, 2, 2));
  cudaMemcpy3DParms fill = {nullptr, {}, {in, 16, 4, 3}, volume, {}, {}, {4, 3, 2}, cudaMemcpyHostToDevice};
  cudaMemcpy3DParms cut = {volume, {2, 1, 1}, {}, plane, {}, {}, {2, 2, 1}, cudaMemcpyDeviceToDevice};
  OK(cudaMemcpy3D(&fill));
  OK(cudaMemcpy3D(&cut));
  OK(cudaMemcpy2DFromArray(out, 8, plane, 0, 0, 8, 2, cudaMemcpyDeviceToHost));
  EXPECT(out[0][0] == 18 && out[0][1] == 19 && out[1][0] == 22 && out[1][1] == 23);
  OK(cudaMemcpyFromArray(out, plane, 4, 0, 8, cudaMemcpyDeviceToHost));
  EXPECT(out[0][0] == 19 && out[0][1] == 22);

  cudaExtent extent;
  OK(cudaArrayGetInfo(nullptr, &extent, nullptr, plane));
  EXPECT(extent.width == 2 && extent.height == 2 && extent.depth == 0);
  FAILS(cudaErrorInvalidValue, cudaMemcpy2DToArray(plane, 4, 0, in, 16, 8, 1, cudaMemcpyDefault));  // ERROR: out-of-bounds
  OK(cudaFreeArray(plane));
  FAILS(cudaErrorInvalidResourceHandle, cudaFreeArray(plane));  // WARNING: api-error
}

SCENARIO(array_limits) {
  cudaDeviceProp card;
  cudaArray_t array;
  const cudaChannelFormatDesc three = {32, 32, 32, 0, cudaChannelFormatKindFloat};
  OK(cudaGetDeviceProperties(&card, 0));
  OK(cudaMallocArray(&array, &floats, card.maxTexture2D[0], 1));
  FAILS(cudaErrorInvalidValue, cudaMallocArray(&array, &floats, card.maxTexture2D[0] + 1, 1));  // WARNING: launch-limit
  FAILS(cudaErrorInvalidChannelDescriptor, cudaMallocArray(&array, &three, 4));                 // WARNING: api-error
}

SCENARIO(texture_and_surface_of_an_array) {
  const float texels[] = {1, 2, 3, 4};
  cudaResourceDesc resource = {cudaResourceTypeArray}, read_back;
  cudaTextureDesc how = {{cudaAddressModeClamp, cudaAddressModeBorder}, cudaFilterModeLinear};
  cudaTextureObject_t texture, refused;
  cudaSurfaceObject_t surface;
  OK(cudaMallocArray(&resource.res.array.array, &floats, 2, 2, cudaArraySurfaceLoadStore));
  OK(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, texels, 8, 8, 2, cudaMemcpyHostToDevice));
  OK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
  OK(cudaCreateSurfaceObject(&surface, &resource));
  EXPECT(sample(texture, 1, 1) == 2.5f && sample(texture, 9, .5f) == 2 && sample(texture, .5f, 9) == 0);
  draw<<<1, 1>>>(surface);
  EXPECT(sample(texture, 1.5f, 1.5f) == 9);
  OK(cudaGetTextureObjectResourceDesc(&read_back, texture));
  EXPECT(read_back.res.array.array == resource.res.array.array);

  how.readMode = cudaReadModeNormalizedFloat;
  FAILS(cudaErrorInvalidNormSetting, cudaCreateTextureObject(&refused, &resource, &how, nullptr));  // WARNING: api-error
  FAILS(cudaErrorInvalidValue, cudaDestroyTextureObject(surface));                                  // WARNING: api-error
  OK(cudaDestroySurfaceObject(surface));
  OK(cudaDestroyTextureObject(texture));
}

SCENARIO(texture_of_levels_and_of_linear_memory) {
  const float top = 7;
  float *out = filled(1, 0.f);
  cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
  cudaTextureDesc how = {};
  cudaTextureObject_t texture;
  cudaArray_t level;
  how.normalizedCoords = 1, how.maxMipmapLevelClamp = 2;
  OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &floats, {4, 4, 0}, 99));
  FAILS(cudaErrorInvalidValue, cudaGetMipmappedArrayLevel(&level, resource.res.mipmap.mipmap, 3));  // WARNING: api-error
  OK(cudaGetMipmappedArrayLevel(&level, resource.res.mipmap.mipmap, 2));
  OK(cudaMemcpy2DToArray(level, 0, 0, &top, 4, 4, 1, cudaMemcpyHostToDevice));
  OK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
  fetch_level<<<1, 1>>>(texture, 2, out);
  EXPECT(fetch(out) == 7);
  OK(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));

  int *values = upload<int>({10, 20, 30});
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {values, cudaCreateChannelDesc<int>(), 12};
  how = {};
  OK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
  fetch_linear<<<1, 1>>>(texture, 2, values);
  EXPECT(fetch(values) == 30);
}

SCENARIO(texture_through_the_driver) {
  const unsigned char texels[] = {0, 255};
  CUDA_ARRAY_DESCRIPTOR shape = {2, 1, CU_AD_FORMAT_UNSIGNED_INT8, 1}, same_shape;
  CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY}, same_resource;
  CUDA_TEXTURE_DESC how = {}, same_how;
  CUtexObject texture;
  how.flags = CU_TRSF_NORMALIZED_COORDINATES;
  OK(cudaSetDevice(0));
  EXPECT(!cuArrayCreate(&resource.res.array.hArray, &shape) && !cuMemcpyHtoA(resource.res.array.hArray, 0, texels, 2));
  EXPECT(!cuTexObjectCreate(&texture, &resource, &how, nullptr));
  EXPECT(sample(texture, 1.75f, .5f) == 1 && sample(texture, 1.25f, .5f) == 0);
  EXPECT(!cuArrayGetDescriptor(&same_shape, resource.res.array.hArray) && !memcmp(&shape, &same_shape, sizeof shape));
  EXPECT(!cuTexObjectGetTextureDesc(&same_how, texture) && !memcmp(&how, &same_how, sizeof how));

  resource.resType = CU_RESOURCE_TYPE_PITCH2D;
  resource.res.pitch2D = {(CUdeviceptr)filled(16, 6.f), CU_AD_FORMAT_FLOAT, 1, 3, 2, 32};
  EXPECT(!cuTexObjectCreate(&texture, &resource, &how, nullptr) && sample(texture, .9f, .9f) == 6);
  EXPECT(!cuTexObjectGetResourceDesc(&same_resource, texture));
  EXPECT(!memcmp(&resource.res.pitch2D, &same_resource.res.pitch2D, sizeof resource.res.pitch2D));
}

SCENARIO(virtual_memory_is_joined_aliased_and_shared) {
  CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle made, imported;
  CUdeviceptr range;
  size_t page, before, after;
  int file;
  OK(cudaMemGetInfo(&before, nullptr));
  EXPECT(!cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  EXPECT(!cuMemCreate(&made, page, &properties, 0) && !cuMemAddressReserve(&range, 3 * page, 0, 0, 0));
  EXPECT(!cuMemExportToShareableHandle(&file, made, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
  EXPECT(!cuMemImportFromShareableHandle(&imported, (void *)(size_t)file, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
  close(file);
  EXPECT(!cuMemMap(range, page, 0, made, 0) && !cuMemSetAccess(range, page, &access, 1) && !cuMemRelease(made));
  EXPECT(cuMemMap(range, page, 0, imported, 0) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
  EXPECT(!cuMemMap(range + page, page, 0, imported, 0) && !cuMemSetAccess(range + page, page, &access, 1));
  OK(cudaMemGetInfo(&after, nullptr));
  EXPECT(before - after == page);

  int *seam = (int *)(range + page);
  increment<<<1, 2>>>(seam - 1);
  increment<<<1, 1>>>((int *)range);
  EXPECT(download(seam - 1, 2) == std::vector<int>({1, 2}));
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, seam));
  EXPECT(attributes.type == cudaMemoryTypeDevice);

  EXPECT(cuMemAddressFree(range, 3 * page) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
  EXPECT(!cuMemUnmap(range, page) && fetch(seam) == 2);
  OK(cudaMemGetInfo(&after, nullptr));
  EXPECT(before == after);
  store<<<1, 1>>>((int *)range, 1);  // ERROR: use-after-free, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

static const char rank_ptx[] = R"(.version 7.8
.target sm_90
.address_size 64
.visible .entry rank(.param .u64 out) {
  .reg .u64 %a; .reg .u32 %b, %r;
  ld.param.u64 %a, [out]; mov.u32 %b, %ctaid.x; mov.u32 %r, %cluster_ctarank;
  mad.wide.u32 %a, %b, 4, %a; st.global.u32 [%a], %r;
  ret;
})";

SCENARIO(cluster_launches) {
  cudaLibrary_t library;
  cudaKernel_t kernel;
  OK(cudaLibraryLoadData(&library, rank_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "rank"));
  int *ranks = filled(16, -1), most;
  void *arguments[] = {&ranks};
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cudaLaunchConfig_t config = {16, 1, 0, 0, &cluster, 1};
  auto launch = [&](unsigned blocks) {
    cluster.val.clusterDim = {blocks, 1, 1};
    return cudaLaunchKernelExC(&config, kernel, arguments);
  };
  OK(launch(4));
  EXPECT(fetch(ranks + 7) == 3 && fetch(ranks + 8) == 0);
  FAILS(cudaErrorInvalidClusterSize, launch(3));   // WARNING: launch-limit, elsewhere
  FAILS(cudaErrorInvalidClusterSize, launch(16));  // WARNING: launch-limit, elsewhere
  OK(cudaOccupancyMaxPotentialClusterSize(&most, kernel, &config));
  EXPECT(most == 8);
  OK(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  OK(launch(16));
  EXPECT(fetch(ranks + 15) == 15);
}

SCENARIO(tensor_maps_are_checked) {
  alignas(64) CUtensorMap map;
  float *tensor = filled(64 * 64, 0.f);
  const cuuint64_t extents[] = {64, 64};
  const cuuint32_t box[] = {16, 16}, steps[] = {1, 1};
  auto encode = [&](cuuint64_t stride) {
    return cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, tensor, extents, &stride, box, steps, {}, {}, {}, {});
  };
  EXPECT(encode(260) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error, elsewhere
  const cuuint64_t stride = 256;
  CU(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, tensor, extents, &stride, box, steps, {}, {}, {}, {}));
  EXPECT(cuTensorMapReplaceAddress(&map, tensor + 4) == CUDA_SUCCESS);
  EXPECT(cuTensorMapReplaceAddress(&map, tensor + 1) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
}

SCENARIO(pool_opens_to_another_device) {
  // OPTIONS: --devices 2
  cudaMemPool_t pool;
  cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
  cudaMemAccessFlags flags;
  int *value;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  OK(cudaMallocAsync(&value, 4, 0));
  OK(cudaMemPoolSetAccess(pool, &access, 1));
  OK(cudaMemPoolGetAccess(&flags, pool, &access.location));
  OK(cudaStreamSynchronize(0));
  OK(cudaSetDevice(1));
  store<<<1, 1>>>(value, 5);
  EXPECT(flags == cudaMemAccessFlagsProtReadWrite && fetch(value) == 5);
}
