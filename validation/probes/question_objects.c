/* Questions about contexts, pools, graphs and the math libraries. Each leaves the primary context current,
 * and no stream in capture. */
#include "validation/probes/questions.h"

enum { LAST_POOL_ATTRIBUTE = 8 };

/* After this, `*out` is a context of our own, which is current. */
#define CONTEXT "cuCtxCreate_v2(out,0,0) "
#define END_CONTEXT " cuCtxDestroy_v2(*out)"

static const char *const contexts[] = {
    "cuCtxCreate_v2(out,0x10000,0)",
    "cuCtxCreate_v2(out,0,99)",
    "cuCtxDestroy_v2(0)",
    "cuCtxPushCurrent_v2(0)",
    "cuDevicePrimaryCtxGetState(0,other,value)",
    "cuDevicePrimaryCtxSetFlags_v2(0,0x10000)",
    "cuCtxGetCurrent(out) cuCtxEnablePeerAccess(*out,0)",
    "cuCtxGetCurrent(out) cuCtxGetApiVersion(*out,value)",
    CONTEXT "cuCtxGetFlags(value)" END_CONTEXT,
    CONTEXT "cuMemAlloc_v2(a,16)" END_CONTEXT " cuMemFree_v2(*a)",
    "cuMemAlloc_v2(a,16) " CONTEXT "cuMemcpyDtoH_v2(host,*a,16) cuMemFree_v2(*a)" END_CONTEXT,
    "cuStreamCreate(a,0) " CONTEXT "cuEventCreate(b,0) cuEventRecord(*b,*a) cuStreamQuery(*a)" END_CONTEXT,
    "cuEventCreate(a,0) " CONTEXT "cuStreamWaitEvent(0,*a,0) cuEventRecord(*a,0)" END_CONTEXT,
    "set(a,kernel.empty) set(b,arguments) " CONTEXT "cuLaunchKernel(*a,1,1,1,1,1,1,0,0,*b,0)" END_CONTEXT,
};

/* After this, `*out` is a new pool on card 0, and `*a` a stream. */
#define POOL "set(host,1) set(host+8,1) cuMemPoolCreate(out,host) cuStreamCreate(a,0) "
#define END_POOL " cuMemPoolDestroy(*out)"

static const char *const pools[] = {
    "cuMemPoolCreate(out,host)",
    "cuDeviceGetDefaultMemPool(out,0) cuMemPoolDestroy(*out)",
    "cuMemAllocAsync(value,0,0)",
    "cuMemAllocAsync(out,0x4000000000000,0)",
    "cuMemFreeAsync(0,0)",
    "cuMemFreeAsync(host,0)",
    "cuMemFreeAsync(buffer,0)",
    "cuMemAllocAsync(a,16,0) cuMemFreeAsync(*a+8,0) cuMemFree_v2(*a)",
    "cuMemAllocAsync(a,16,0) cuMemFreeAsync(*a,0) cuCtxSynchronize() cuMemFreeAsync(*a,0)",
    POOL "cuMemPoolSetAttribute(*out,5,host+64) cuMemPoolSetAttribute(*out,99,host+64)" END_POOL,
    POOL "set(b,1) cuMemPoolSetAttribute(*out,6,b)" END_POOL,
    POOL "cuMemPoolExportToShareableHandle(b,*out,1,0)" END_POOL,
    POOL "cuMemAllocFromPoolAsync(b,100,*out,*a)" END_POOL " cuMemFreeAsync(*b,*a) cuStreamSynchronize(*a)",
    POOL "cuMemAllocFromPoolAsync(b,100,*out,*a) cuMemFreeAsync(*b,*a) cuStreamSynchronize(*a) "
         "cuMemPoolGetAttribute(*out,5,value)" END_POOL,
};

/* After these, `*a` is a stream in global capture; and `*out` a graph with the empty nodes `*a` and `*b`. */
#define CAPTURE "cuStreamCreate(a,0) cuStreamBeginCapture_v2(*a,0) "
#define END_CAPTURE " cuStreamEndCapture(*a,out)"
#define GRAPH "cuGraphCreate(out,0) cuGraphAddEmptyNode(a,*out,0,0) cuGraphAddEmptyNode(b,*out,0,0) "

static const char *const graphs[] = {
    "cuGraphCreate(out,1)",
    "cuStreamBeginCapture_v2(0,0)",
    "cuStreamCreate(a,0) cuStreamEndCapture(*a,out)",
    CAPTURE "cuStreamBeginCapture_v2(*a,0)" END_CAPTURE,
    CAPTURE "cuStreamSynchronize(*a) cuStreamIsCapturing(*a,value)" END_CAPTURE,
    CAPTURE "cuStreamQuery(*a)" END_CAPTURE,
    CAPTURE "cuCtxSynchronize()" END_CAPTURE,
    CAPTURE "cuMemAlloc_v2(b,16)" END_CAPTURE,
    CAPTURE "cuMemHostAlloc(b,16,0)" END_CAPTURE,
    "set(b,buffer) " CAPTURE "cuMemFree_v2(*b)" END_CAPTURE,
    "set(b,buffer) " CAPTURE "cuMemcpyDtoH_v2(host,*b,16)" END_CAPTURE,
    "set(b,buffer) " CAPTURE "cuMemcpyDtoHAsync_v2(host,*b,16,*a)" END_CAPTURE,
    "cuEventCreate(b,0) " CAPTURE "cuEventQuery(*b)" END_CAPTURE,
    "cuEventCreate(b,0) " CAPTURE "cuEventRecord(*b,*a) cuEventQuery(*b)" END_CAPTURE,
    "cuEventCreate(b,0) cuEventRecord(*b,0) " CAPTURE "cuStreamWaitEvent(*a,*b,0)" END_CAPTURE,
    "cuEventCreate(b,0) cuStreamCreate(c,0) set(d,buffer) " CAPTURE
    "cuEventRecord(*b,*a) cuStreamWaitEvent(*c,*b,0) cuMemsetD8Async(*d,0,16,*c)" END_CAPTURE,
    CAPTURE "cuMemAllocAsync(b,16,*a)" END_CAPTURE
            " cuGraphClone(c,*out) cuGraphInstantiateWithFlags(c,*out,0) "
            "cuGraphInstantiateWithFlags(d,*out,0) cuGraphLaunch(*c,*a) cuGraphLaunch(*c,*a)",
    GRAPH "cuGraphAddDependencies(*out,a,a,1)",
    GRAPH "cuGraphAddDependencies(*out,a,b,1) cuGraphAddDependencies(*out,a,b,1)",
    GRAPH "cuGraphAddDependencies(*out,a,b,1) cuGraphAddDependencies(*out,b,a,1) "
          "cuGraphInstantiateWithFlags(c,*out,0)",
    GRAPH "cuGraphRemoveDependencies(*out,a,b,1)",
    GRAPH "cuGraphKernelNodeGetParams_v2(*a,host)",
    GRAPH "cuGraphCreate(c,0) cuGraphAddEmptyNode(d,*c,a,1)",
    GRAPH "cuGraphAddChildGraphNode(c,*out,0,0,*out)",
    GRAPH "cuGraphInstantiateWithFlags(c,*out,0x100)",
    GRAPH "cuGraphInstantiateWithFlags(c,*out,0) cuGraphNodeSetEnabled(*c,*a,0)",
    GRAPH "cuGraphInstantiateWithFlags(c,*out,0) cuGraphDestroyNode(*b) cuGraphExecUpdate_v2(*c,*out,host) "
          "show(host)",
};

/* After these, `*out` is a handle, `a` holds 1.0f and `b` zero, and the buffer has numbers near 1. */
#define BLAS(kind) "cublasCreate_v2(out) set(a,0x3f800000) fill(buffer,'" kind "_tame) "
#define END_BLAS " cublasDestroy_v2(*out)"
#define SHOW_RESULT " show(buffer+2048)"
#define OPERANDS "buffer,16,buffer+1024,16,b,buffer+2048,16"
#define FFT(plan) "fill(buffer,'f32_tame) " plan " "
#define END_FFT " cufftDestroy(*out)"

static const char *const libraries[] = {
    BLAS("f32") "cublasSgemm_v2(*out,0,0,16,16,16,a," OPERANDS ")" SHOW_RESULT END_BLAS,
    BLAS("f32") "cublasSgemm_v2(*out,1,0,16,16,16,a," OPERANDS ")" SHOW_RESULT END_BLAS,
    BLAS("f32") "cublasSetMathMode(*out,3) cublasSgemm_v2(*out,0,0,16,16,16,a," OPERANDS
                ")" SHOW_RESULT END_BLAS,
    BLAS("f16") "cublasGemmEx(*out,0,0,16,16,16,a,buffer,2,16,buffer+1024,2,16,b,buffer+2048,2,16,68,-"
                "1)" SHOW_RESULT END_BLAS,
    BLAS("bf16") "cublasGemmEx(*out,0,0,16,16,16,a,buffer,14,16,buffer+1024,14,16,b,buffer+2048,0,16,68,-"
                 "1)" SHOW_RESULT END_BLAS,
    BLAS("f16") "set(a,0x3c00) cublasHgemm(*out,0,0,16,16,16,a," OPERANDS ")" SHOW_RESULT END_BLAS,
    BLAS("f32") "cublasSgemv_v2(*out,0,16,16,a,buffer,16,buffer+1024,1,b,buffer+2048,1)" SHOW_RESULT END_BLAS,
    BLAS("f32") "cublasSdot_v2(*out,256,buffer,1,buffer+1024,1,value)" END_BLAS,
    BLAS("f32") "cublasSnrm2_v2(*out,256,buffer,1,value)" END_BLAS,
    BLAS("f32") "cublasIsamax_v2(*out,256,buffer,1,value)" END_BLAS,
    BLAS("f32") "cublasSaxpy_v2(*out,8,a,buffer,-1,buffer+2048,1)" SHOW_RESULT END_BLAS,
    BLAS("f32") "cublasSgemm_v2(*out,0,0,-1,16,16,a," OPERANDS
                ") cublasSgemm_v2(*out,9,0,16,16,16,a," OPERANDS
                ") cublasSgemm_v2(*out,0,0,17,16,16,a," OPERANDS
                ") cublasSgemm_v2(*out,0,0,0,16,16,a," OPERANDS ")" END_BLAS,
    BLAS("f32") "cublasGemmEx(*out,0,0,16,16,16,a,buffer,0,16,buffer+1024,2,16,b,buffer+2048,0,16,68,-"
                "1)" END_BLAS,
    BLAS("f32") "cublasSgemv_v2(*out,0,16,16,a,buffer,16,buffer+1024,0,b,buffer+2048,1) "
                "cublasSetPointerMode_v2(*out,9) cublasSetMathMode(*out,99)" END_BLAS,
    "cublasSetStream_v2(0,0)",
    FFT("cufftPlan1d(out,128,0x29,1)") "cufftExecC2C(*out,buffer,buffer+2048,-1)" SHOW_RESULT END_FFT,
    FFT("cufftPlan1d(out,97,0x29,1)") "cufftExecC2C(*out,buffer,buffer+2048,1)" SHOW_RESULT END_FFT,
    FFT("cufftPlan1d(out,128,0x2a,1)") "cufftExecR2C(*out,buffer,buffer+2048)" SHOW_RESULT END_FFT,
    FFT("cufftPlan2d(out,8,16,0x2c)") "cufftExecC2R(*out,buffer,buffer+2048)" SHOW_RESULT END_FFT,
    FFT("cufftPlan1d(out,128,0x29,1)") "cufftExecR2C(*out,buffer,buffer+2048) cufftExecC2C(*out,0,buffer,-1) "
                                       "cufftExecC2C(*out,buffer+4,buffer+2048,-1)" END_FFT END_FFT,
    "cufftPlan1d(out,0,0x29,1) cufftPlan1d(out,8,99,1) cufftPlan1d(out,8,0x29,0)",
};

void questions_list_objects(struct arena *arena, question_list *questions)
{
    /* The answers of the rest are addresses or handles, which differ from run to run. */
    static const int plain_pointer_attributes[] = {2, 6, 8, 9, 10, 12, 13, 14, 15, 16, 18, 21};
    for (size_t i = 0; i < COUNT_OF(plain_pointer_attributes); i++)
        ARRAY_PUSH(*questions, arena_printf(arena, "cuPointerGetAttribute(value,%d,buffer)",
                                            plain_pointer_attributes[i]));
    for (int i = 0; i <= LAST_POOL_ATTRIBUTE; i++)
        ARRAY_PUSH(*questions,
                   arena_printf(arena,
                                POOL "cuMemAllocFromPoolAsync(b,100,*out,*a) "
                                     "cuMemPoolGetAttribute(*out,%d,value) cuMemFreeAsync(*b,*a)" END_POOL,
                                i));
    QUESTIONS_ADD(questions, pools);
    QUESTIONS_ADD(questions, graphs);
    QUESTIONS_ADD(questions, libraries);
    QUESTIONS_ADD(questions, contexts);
}
