// An operator whose host code calls PyTorch's own. `extra` makes its kernel run past the end.
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

template <typename T> __global__ void log_of_one_plus(const T *source, T *target, int64_t count)
{
    const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        target[i] = log1p(double(source[i])); // @load
}

static at::Tensor softplus(const at::Tensor &x, int64_t extra)
{
    const at::Tensor powers = x.contiguous().exp(), y = at::empty_like(powers);
    const int64_t count = x.numel() + extra;
    AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "softplus", [&] {
        log_of_one_plus<<<(count + 63) / 64, 64, 0, c10::cuda::getCurrentCUDAStream()>>>(
            powers.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), count);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;
}

TORCH_LIBRARY(scenarios, library) { library.def("softplus(Tensor x, int extra) -> Tensor"); }
TORCH_LIBRARY_IMPL(scenarios, CUDA, library) { library.impl("softplus", softplus); }
