// Marks for the compilers. DYNPOOL_HD is for a function that CUDA kernels call as well as host
// code.
#pragma once

#if defined(__CUDACC__)
#define DYNPOOL_HD __host__ __device__
// For a template that calls a lambda of the one side or the other.
#define DYNPOOL_HD_TEMPLATE _Pragma("nv_exec_check_disable")
#define DYNPOOL_UNROLL
#else
// For a loop of up to four steps, which nvcc unrolls by itself.
#define DYNPOOL_UNROLL _Pragma("GCC unroll 4")
#define DYNPOOL_HD
#define DYNPOOL_HD_TEMPLATE
#endif

#if defined(__OPTIMIZE__) && !defined(__CUDACC__)
#define DYNPOOL_INLINE [[gnu::always_inline]] inline
#define DYNPOOL_INLINE_LAMBDA __attribute__((always_inline))
#else
#define DYNPOOL_INLINE inline
#define DYNPOOL_INLINE_LAMBDA
#endif
#define DYNPOOL_HD_INLINE DYNPOOL_INLINE DYNPOOL_HD
