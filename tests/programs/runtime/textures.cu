// Views, references, and the driver's calls for textures, surfaces and tensor maps.
#include <string>

#include "scenario.h"

static CUarray float_array(std::vector<float> texels, unsigned flags = 0) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = {texels.size(), 1, 0, CU_AD_FORMAT_FLOAT, 1, flags};
  CUarray array;
  OK(cudaFree(nullptr));
  CU(cuArray3DCreate(&array, &shape));
  CU(cuMemcpyHtoA(array, 0, texels.data(), 4 * texels.size()));
  return array;
}

// 4 by 4 in `layers` layers, with three levels. Every texel holds 10 times its level, plus its layer.
static CUmipmappedArray pyramid(size_t layers = 0) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = {4, 4, layers, CU_AD_FORMAT_FLOAT, 1, layers ? CUDA_ARRAY3D_LAYERED : 0u};
  CUmipmappedArray mipmap;
  OK(cudaFree(nullptr));
  CU(cuMipmappedArrayCreate(&mipmap, &shape, 3));
  for (size_t level = 0; level < 3; level++) {
    const size_t side = 4 >> level, depth = layers ? layers : 1;
    CUarray array;
    std::vector<float> texels;
    CU(cuMipmappedArrayGetLevel(&array, mipmap, level));
    for (size_t layer = 0; layer < depth; layer++) texels.resize(texels.size() + side * side, 10 * level + layer);
    const cudaMemcpy3DParms copy = {nullptr, {}, {texels.data(), 4 * side, side, side}, (cudaArray_t)array, {}, {}, {side, side, depth}, cudaMemcpyDefault};
    OK(cudaMemcpy3D(&copy));
  }
  return mipmap;
}

__global__ void read_bytes(cudaTextureObject_t texture, uchar4 *out) { *out = tex2D<uchar4>(texture, 1, 0); }

__global__ void read_layer(cudaTextureObject_t texture, int layer, float level, float *out) {
  *out = tex2DLayeredLod<float>(texture, 0, 0, layer, level);
}

__global__ void write_texel(cudaSurfaceObject_t surface) { surf2Dwrite(8.f, surface, 4, 0); }

SCENARIO(view_changes_the_format) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  resource.res.array.array = (cudaArray_t)float_array({0, 1});
  cudaChannelFormatDesc channels;
  OK(cudaGetChannelDesc(&channels, resource.res.array.array));
  EXPECT(channels.x == 32 && channels.y == 0 && channels.f == cudaChannelFormatKindFloat);
  cudaTextureDesc how = {{cudaAddressModeBorder}}, how_read;
  cudaResourceViewDesc view = {cudaResViewFormatUnsignedChar4, 2, 1}, view_read;
  cudaTextureObject_t texture;
  OK(cudaCreateTextureObject(&texture, &resource, &how, &view));
  uchar4 *out = filled(1, uchar4{});
  read_bytes<<<1, 1>>>(texture, out);
  const uchar4 one = fetch(out);
  EXPECT(one.x == 0 && one.y == 0 && one.z == 0x80 && one.w == 0x3f);

  CUDA_RESOURCE_VIEW_DESC driver_view;
  OK(cudaGetTextureObjectTextureDesc(&how_read, texture));
  OK(cudaGetTextureObjectResourceViewDesc(&view_read, texture));
  CU(cuTexObjectGetResourceViewDesc(&driver_view, texture));
  EXPECT(how_read.addressMode[0] == cudaAddressModeBorder && view_read.width == 2 && driver_view.format == CU_RES_VIEW_FORMAT_UINT_4X8);
  CU(cuTexObjectDestroy(texture));
  FAILS(cudaErrorInvalidValue, cudaGetTextureObjectTextureDesc(&how_read, texture));  // WARNING: api-error
  view.format = cudaResViewFormatHalf1;
  FAILS(cudaErrorInvalidValue, cudaCreateTextureObject(&texture, &resource, &how, &view));  // WARNING: api-error
}

SCENARIO(view_picks_levels_and_layers) {
  CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY};
  resource.res.mipmap.hMipmappedArray = pyramid(4);
  CUDA_TEXTURE_DESC how = {};
  how.flags = CU_TRSF_NORMALIZED_COORDINATES, how.maxMipmapLevelClamp = 9;
  CUDA_RESOURCE_VIEW_DESC view = {CU_RES_VIEW_FORMAT_NONE, 4, 4, 4, 1, 2, 2, 3};
  CUtexObject texture;
  CU(cuTexObjectCreate(&texture, &resource, &how, &view));
  float *out = filled(2, 0.f);
  read_layer<<<1, 1>>>(texture, 0, 0, out);
  read_layer<<<1, 1>>>(texture, 1, 1, out + 1);
  EXPECT(download(out, 2) == std::vector<float>({12, 23}));
  view.lastLayer = 4;
  EXPECT(cuTexObjectCreate(&texture, &resource, &how, &view) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
  CUarray level;
  CU(cuMipmappedArrayDestroy(resource.res.mipmap.hMipmappedArray));
  EXPECT(cuMipmappedArrayGetLevel(&level, resource.res.mipmap.hMipmappedArray, 0) == CUDA_ERROR_INVALID_HANDLE);  // WARNING: api-error
}

static float second_texel(CUarray array) {
  float texel;
  CU(cuMemcpyAtoH(&texel, array, 4, 4));
  return texel;
}

SCENARIO(surface_through_the_driver) {
  CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY}, read;
  const CUarray array = resource.res.array.hArray = float_array({1, 2}, CUDA_ARRAY3D_SURFACE_LDST);
  CUsurfObject surface;
  cudaResourceDesc runtime_read;
  CU(cuSurfObjectCreate(&surface, &resource));
  write_texel<<<1, 1>>>(surface);
  CU(cuSurfObjectGetResourceDesc(&read, surface));
  OK(cudaGetSurfaceObjectResourceDesc(&runtime_read, surface));
  EXPECT(second_texel(array) == 8 && read.res.array.hArray == array && runtime_read.res.array.array == (cudaArray_t)array);
  CU(cuSurfObjectDestroy(surface));
  EXPECT(cuSurfObjectGetResourceDesc(&read, surface) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
}

// nvcc no longer compiles references.
static const char references_ptx[] = R"(
.version 7.0
.target sm_52
.address_size 64
.global .texref image;
.global .surfref canvas;
.global .u64 plain;
.visible .entry sample(.param .u64 out, .param .f32 x) {
  .reg .u64 %a; .reg .f32 %x, %y, %l, %c<4>;
  ld.param.u64 %a, [out]; ld.param.f32 %x, [x]; mov.f32 %y, 0.5; mov.f32 %l, 1.25;
  tex.level.2d.v4.f32.f32 {%c0, %c1, %c2, %c3}, [image, {%x, %y}], %l;
  st.global.f32 [%a], %c0;
  ret;
}
.visible .entry element(.param .u64 out, .param .f32 x) {
  .reg .u64 %a; .reg .s32 %i; .reg .f32 %x, %c<4>;
  ld.param.u64 %a, [out]; ld.param.f32 %x, [x]; cvt.rzi.s32.f32 %i, %x;
  tex.1d.v4.f32.s32 {%c0, %c1, %c2, %c3}, [image, {%i}];
  st.global.f32 [%a], %c0;
  ret;
}
.visible .entry paint(.param .u64 out, .param .f32 x) {
  .reg .b32 %x, %y, %v;
  ld.param.b32 %v, [x]; mov.b32 %x, 4; mov.b32 %y, 0;
  sust.b.2d.b32.trap [canvas, {%x, %y}], {%v};
  ret;
}
)";

struct References {
  float *out = filled(1, 0.f);
  CUmodule module;
  CUtexref image;

  explicit References(const char *initializer = "") {
    std::string ptx = references_ptx;
    ptx.insert(ptx.find("image;") + strlen("image"), initializer);
    CU(cuModuleLoadData(&module, ptx.c_str()));
    CU(cuModuleGetTexRef(&image, module, "image"));
  }

  float operator()(const char *kernel, float x) {
    CUfunction function;
    void *arguments[] = {&out, &x};
    CU(cuModuleGetFunction(&function, module, kernel));
    CU(cuParamSetTexRef(function, CU_PARAM_TR_DEFAULT, image));
    CU(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr));
    return fetch(out);
  }
};

// PTX ISA 5.3.2. Wrapped, 1.625 is the middle of the third texel, and 1.5 lies between the second and the third.
SCENARIO(texture_reference_starts_as_its_initializer_says) {
  References run(" = { filter_mode = linear, normalized_coords = 1, addr_mode_0 = wrap }");
  CU(cuTexRefSetArray(run.image, float_array({10, 20, 40, 80}), CU_TRSA_OVERRIDE_FORMAT));
  EXPECT(run("sample", 1.625f) == 40);
  EXPECT(run("sample", 1.5f) == 30);
}

SCENARIO(texture_reference_reads_an_array) {
  References run;
  const CUtexref image = run.image;
  const CUarray array = float_array({10, 20, 40, 80});
  float border[4] = {7, 0, 0, 1}, border_read[4];
  CU(cuTexRefSetArray(image, array, CU_TRSA_OVERRIDE_FORMAT));
  EXPECT(run("sample", 1.75f) == 20);
  CU(cuTexRefSetFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
  EXPECT(run("sample", 1.75f) == 25);
  CU(cuTexRefSetFlags(image, CU_TRSF_NORMALIZED_COORDINATES));
  CU(cuTexRefSetAddressMode(image, 0, CU_TR_ADDRESS_MODE_WRAP));
  EXPECT(run("sample", 1.625f) == 40);
  CU(cuTexRefSetAddressMode(image, 0, CU_TR_ADDRESS_MODE_BORDER));
  CU(cuTexRefSetBorderColor(image, border));
  EXPECT(run("sample", 1.625f) == 7);

  CUarray bound;
  CUfilter_mode filter;
  CUaddress_mode mode;
  unsigned flags;
  EXPECT(cuTexRefGetArray(&bound, image) == CUDA_SUCCESS && bound == array);
  EXPECT(cuTexRefGetFilterMode(&filter, image) == CUDA_SUCCESS && filter == CU_TR_FILTER_MODE_LINEAR);
  EXPECT(cuTexRefGetAddressMode(&mode, image, 0) == CUDA_SUCCESS && mode == CU_TR_ADDRESS_MODE_BORDER);
  EXPECT(cuTexRefGetFlags(&flags, image) == CUDA_SUCCESS && flags == CU_TRSF_NORMALIZED_COORDINATES);
  EXPECT(cuTexRefGetBorderColor(border_read, image) == CUDA_SUCCESS && border_read[0] == 7 && border_read[3] == 1);
  CUtexref other;
  EXPECT(cuModuleGetTexRef(&other, run.module, "plain") == CUDA_ERROR_NOT_FOUND);
  CU(cuModuleUnload(run.module));
  EXPECT(cuTexRefGetFlags(&flags, image) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
}

SCENARIO(texture_reference_reads_linear_memory) {
  References run;
  const auto memory = (CUdeviceptr)upload<float>({1, 2, 3, 4, 5, 6, 7, 8});
  size_t offset;
  CUdeviceptr start;
  CUarray_format format;
  int channels;
  CU(cuTexRefSetAddress(&offset, run.image, memory + 8, 24));
  CU(cuTexRefSetFormat(run.image, CU_AD_FORMAT_FLOAT, 2));
  CU(cuTexRefGetAddress(&start, run.image));
  CU(cuTexRefGetFormat(&format, &channels, run.image));
  EXPECT(start + offset == memory + 8 && format == CU_AD_FORMAT_FLOAT && channels == 2);
  EXPECT(run("element", offset / 8 + 1) == 5);
  const CUDA_ARRAY_DESCRIPTOR row = {8, 1, CU_AD_FORMAT_FLOAT, 1};
  CU(cuTexRefSetAddress2D(run.image, &row, memory, 32));
  EXPECT(run("sample", 6.5f) == 7);
  EXPECT(cuTexRefSetAddress2D(run.image, &row, memory, 33) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
}

SCENARIO(texture_reference_reads_levels) {
  References run;
  const CUtexref image = run.image;
  CUmipmappedArray mipmap = pyramid(), bound;
  CU(cuTexRefSetMipmappedArray(image, mipmap, CU_TRSA_OVERRIDE_FORMAT));
  CU(cuTexRefSetFlags(image, CU_TRSF_NORMALIZED_COORDINATES));
  CU(cuTexRefSetMipmapFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
  CU(cuTexRefSetMipmapLevelBias(image, 0.5f));
  CU(cuTexRefSetMipmapLevelClamp(image, 1.5f, 2));
  CU(cuTexRefSetMaxAnisotropy(image, 4));
  EXPECT(run("sample", 0.5f) == 17.5f);
  CUfilter_mode filter;
  float bias, least, most;
  int anisotropy;
  CU(cuTexRefGetMipmappedArray(&bound, image));
  CU(cuTexRefGetMipmapFilterMode(&filter, image));
  CU(cuTexRefGetMipmapLevelBias(&bias, image));
  CU(cuTexRefGetMipmapLevelClamp(&least, &most, image));
  CU(cuTexRefGetMaxAnisotropy(&anisotropy, image));
  EXPECT(bound == mipmap && filter == CU_TR_FILTER_MODE_LINEAR && bias == 0.5f && least == 1.5f && most == 2 && anisotropy == 4);
}

SCENARIO(surface_reference_and_one_of_no_module) {
  References run;
  CUsurfref canvas;
  CUtexref loose;
  CUarray array = float_array({1, 2}, CUDA_ARRAY3D_SURFACE_LDST), bound;
  CU(cuModuleGetSurfRef(&canvas, run.module, "canvas"));
  CU(cuSurfRefSetArray(canvas, array, 0));
  CU(cuSurfRefGetArray(&bound, canvas));
  run("paint", 3);
  EXPECT(bound == array && second_texel(array) == 3);
  CU(cuTexRefCreate(&loose));
  EXPECT(cuTexRefGetArray(&bound, loose) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
  CU(cuTexRefSetArray(loose, array, CU_TRSA_OVERRIDE_FORMAT));
  CU(cuTexRefDestroy(loose));
  EXPECT(cuTexRefDestroy(loose) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
}

// Loads the four pixels from (0, 1) on, and writes out the first of each one's four channels.
static const char im2col_ptx[] = R"(
.version 8.0
.target sm_90
.address_size 64
.visible .entry load(.param .u64 map, .param .u64 out) {
  .shared .align 128 .u32 tile[16];
  .shared .align 8 .u64 barrier;
  .reg .u64 %m, %o; .reg .u32 %z, %w, %v<4>; .reg .u16 %h; .reg .pred %p;
  ld.param.u64 %m, [map]; ld.param.u64 %o, [out]; mov.u32 %z, 0; mov.u32 %w, 1; mov.u16 %h, 0;
  mbarrier.init.shared.b64 [barrier], 1;
  fence.proxy.async;
  mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 64;
  cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [tile], [%m, {%z, %w, %z}], [barrier], {%h};
wait:
  mbarrier.try_wait.parity.shared.b64 %p, [barrier], 0;
  @!%p bra wait;
  ld.shared.u32 %v0, [tile]; ld.shared.u32 %v1, [tile+16]; ld.shared.u32 %v2, [tile+32]; ld.shared.u32 %v3, [tile+48];
  st.global.v4.u32 [%o], {%v0, %v1, %v2, %v3};
  ret;
}
)";

SCENARIO(wide_im2col_map_is_encoded_and_checked) {
  // OPTIONS: --gpu b200
  const cuuint64_t extents[] = {32, 8, 2}, strides[] = {128, 1024};
  const cuuint32_t steps[] = {1, 1, 1};
  alignas(64) CUtensorMap map;
  int *tensor = filled(512, 0);
  const auto type = CU_TENSOR_MAP_DATA_TYPE_INT32;
  const auto swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
  CU(cuTensorMapEncodeIm2colWide(&map, type, 3, tensor, extents, strides, 0, 0, 32, 8, steps, {}, {}, swizzle, {}, {}));
  EXPECT(cuTensorMapEncodeIm2colWide(&map, type, 3, tensor + 1, extents, strides, 0, 0, 32, 8, steps, {}, {}, swizzle, {}, {}) == CUDA_ERROR_INVALID_VALUE);  // WARNING: api-error
}

SCENARIO(im2col_map_walks_the_pixels_of_two_images) {
  // Two images of four pixels, whose last pixel the upper corner leaves out. Each channel holds its pixel's number.
  std::vector<int> images;
  for (int pixel = 0; pixel < 8; pixel++) images.resize(images.size() + 4, pixel);
  const cuuint64_t extents[] = {4, 4, 2}, strides[] = {16, 64};
  const cuuint32_t steps[] = {1, 1, 1};
  const int lower = 0, upper = -1;
  alignas(64) CUtensorMap map;
  int *tensor = upload(images), *out = filled(4, 0);
  CU(cuTensorMapEncodeIm2col(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 3, tensor, extents, strides, &lower, &upper, 4, 4, steps, {}, {}, {}, {}));
  char *on_device = upload(std::vector<char>((char *)&map, (char *)(&map + 1)));
  void *arguments[] = {&on_device, &out};
  CUmodule module;
  CUfunction function;
  CU(cuModuleLoadData(&module, im2col_ptx));
  CU(cuModuleGetFunction(&function, module, "load"));
  CU(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr));
  EXPECT(download(out, 4) == std::vector<int>({1, 2, 4, 5}));
}
