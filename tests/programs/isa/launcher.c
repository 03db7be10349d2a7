// launcher MODULE.ptx [KERNEL BLOCKS THREADS OUTPUT_BYTES]...
// Calls each KERNEL(input, output) on the bytes of the file KERNEL.in, and writes KERNEL.out and KERNEL.in.
// First it makes what the lines of KERNEL.objects ask for: a word, and the numbers that its function below reads.
// Those start with two places in the input: where the handle or the map goes, and where its data lies.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                      \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition); \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

static FILE *open_for(const char *kernel, const char *suffix, const char *mode) {
  char name[256];
  snprintf(name, sizeof name, "%s.%s", kernel, suffix);
  FILE *file = fopen(name, mode);
  EXPECT(file);
  return file;
}

static unsigned next(FILE *file) {
  unsigned number;
  EXPECT(fscanf(file, "%u", &number) == 1);
  return number;
}

static void make_tensor_map(FILE *file, const char *mode, CUtensorMap *map, char *tensor) {
  const unsigned type = next(file), interleave = next(file), swizzle = next(file), fill = next(file), rank = next(file);
  cuuint64_t extents[5], strides[4];
  cuuint32_t steps[5], box[5];
  const int corner[3] = {0}, is_tiled = !strcmp(mode, "tiled");
  for (unsigned i = 0; i < rank; i++) extents[i] = next(file);
  for (unsigned i = 1; i < rank; i++) strides[i - 1] = next(file);
  for (unsigned i = 0; i < rank; i++) steps[i] = next(file);
  for (unsigned i = 0; i < (is_tiled ? rank : 1); i++) box[i] = next(file);
  if (is_tiled)
    EXPECT(!cuTensorMapEncodeTiled(map, type, rank, tensor, extents, strides, box, steps, interleave, swizzle, 0, fill));
  else if (strcmp(mode, "im2col"))
    EXPECT(!cuTensorMapEncodeIm2colWide(map, type, rank, tensor, extents, strides, 0, 0, extents[0], box[0], steps, interleave,
                                        !strcmp(mode, "im2col::w::128"), swizzle, 0, fill));
  else
    EXPECT(!cuTensorMapEncodeIm2col(map, type, rank, tensor, extents, strides, corner, corner, extents[0], box[0], steps,
                                    interleave, swizzle, 0, fill));
}

// Gives the end of the texels that it has used.
static char *fill_array(CUarray array, char *texels, size_t channel_bytes) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  EXPECT(!cuArray3DGetDescriptor(&shape, array));
  const size_t row = shape.Width * shape.NumChannels * channel_bytes, rows = shape.Height ?: 1, planes = shape.Depth ?: 1;
  EXPECT(!cuMemcpy3D(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = texels, .srcPitch = row,
                                      .srcHeight = rows, .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = array,
                                      .WidthInBytes = row, .Height = rows, .Depth = planes}));
  return texels + row * rows * planes;
}

static void make_image(FILE *file, int is_surface, unsigned long long *handle, char *texels) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  shape.Format = next(file), shape.NumChannels = next(file);
  const unsigned channel_bytes = next(file);
  shape.Flags = next(file), shape.Width = next(file), shape.Height = next(file), shape.Depth = next(file);
  const unsigned levels = next(file);
  CUDA_TEXTURE_DESC sampler = {.filterMode = next(file), .maxMipmapLevelClamp = levels ? levels - 1 : 0,
                               .flags = CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_READ_AS_INTEGER};
  for (int i = 0; i < 3; i++) sampler.addressMode[i] = next(file);

  CUDA_RESOURCE_DESC resource = {levels ? CU_RESOURCE_TYPE_MIPMAPPED_ARRAY : CU_RESOURCE_TYPE_ARRAY};
  if (levels) {
    EXPECT(!cuMipmappedArrayCreate(&resource.res.mipmap.hMipmappedArray, &shape, levels));
    for (unsigned level = 0; level < levels; level++) {
      CUarray array;
      EXPECT(!cuMipmappedArrayGetLevel(&array, resource.res.mipmap.hMipmappedArray, level));
      texels = fill_array(array, texels, channel_bytes);
    }
  } else {
    EXPECT(!cuArray3DCreate(&resource.res.array.hArray, &shape));
    fill_array(resource.res.array.hArray, texels, channel_bytes);
  }
  EXPECT(!(is_surface ? cuSurfObjectCreate(handle, &resource) : cuTexObjectCreate(handle, &resource, &sampler, NULL)));
}

static void make_objects(const char *kernel, char *input) {
  FILE *file = open_for(kernel, "objects", "r");
  for (char word[16]; fscanf(file, "%15s", word) == 1;) {
    void *object = input + next(file);
    char *data = input + next(file);
    if (!strcmp(word, "tiled") || !strncmp(word, "im2col", 6))
      make_tensor_map(file, word, object, data);
    else
      make_image(file, !strcmp(word, "surface"), object, data);
  }
  fclose(file);
}

static void call(CUmodule module, const char *name, int blocks, int threads, size_t output_bytes) {
  FILE *from = open_for(name, "in", "r+b"), *to = open_for(name, "out", "wb");
  fseek(from, 0, SEEK_END);
  const size_t input_bytes = ftell(from);
  rewind(from);
  void *input, *output, *arguments[] = {&input, &output};
  CUfunction kernel;
  EXPECT(!cuMemAllocHost(&input, input_bytes) && !cuMemAllocHost(&output, output_bytes));
  EXPECT(fread(input, 1, input_bytes, from) == input_bytes);
  make_objects(name, input);
  EXPECT(!cuModuleGetFunction(&kernel, module, name));
  EXPECT(!cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, NULL, arguments, NULL));
  EXPECT(!cuCtxSynchronize());
  fwrite(output, 1, output_bytes, to);
  rewind(from);
  fwrite(input, 1, input_bytes, from);
  EXPECT(!cuMemFreeHost(input) && !cuMemFreeHost(output) && !fclose(from) && !fclose(to));
}

int main(int argc, char **argv) {
  CUcontext context;
  CUmodule module;
  EXPECT(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
  EXPECT(!cuModuleLoad(&module, argv[1]));
  for (int i = 2; i + 3 < argc; i += 4)
    call(module, argv[i], atoi(argv[i + 1]), atoi(argv[i + 2]), atol(argv[i + 3]));
}
