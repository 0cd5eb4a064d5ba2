/* The part of the CUDA runtime's interface that the test application uses. */
#include <stddef.h>

typedef struct { unsigned x, y, z; } dim3;
typedef struct { size_t x, y, z; } triple;
typedef struct { void *address; size_t pitch, width, height; } pitched;
typedef struct { void *array; triple position; pitched pointer; } end3d;
typedef struct { end3d from, to; triple extent; int kind; } copy3d;
enum { TO_DEVICE = 1, TO_HOST, ON_DEVICE, INFERRED };

void *__cudaRegisterFatBinary(void *binary);
void __cudaRegisterFunction(void *module, const void *function, const char *name, const char *device_name, int limit,
                            void *thread, void *block, void *block_size, void *grid_size, void *warp_size);
void __cudaRegisterVar(void *module, void *variable, const char *address, const char *name, int is_external,
                       size_t bytes, int is_constant, int is_global);
int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream);
int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream);
int cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared, void *stream);
int cudaLaunchKernel_ptsz(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared, void *stream);
int cudaConfigureCall(dim3 grid, dim3 block, size_t shared, void *stream);
int cudaSetupArgument(const void *value, size_t size, size_t offset);
int cudaLaunch(const void *function);
int cudaMalloc(char **address, size_t bytes);
int cudaMallocPitch(char **address, size_t *pitch, size_t width, size_t height);
int cudaMallocArray(void **array, const int *channels, size_t width, size_t height, unsigned flags);
int cudaFree(void *address);
int cudaMemcpy(void *to, const void *from, size_t bytes, int kind);
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream);
int cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t pitch, size_t width, size_t height, int kind);
int cudaMemcpy3D(const copy3d *parameters);
int cudaMemcpyToSymbol(const void *variable, const void *from, size_t bytes, size_t offset, int kind);
int cudaMemset_ptds(void *to, int value, size_t bytes);
int cudaEventRecord(void *event, void *stream);
int cudaEventSynchronize(void *event);
int cudaStreamSynchronize(void *stream);
int cudaStreamDestroy(void *stream);
int cudaThreadSynchronize(void);
int cudaDeviceSynchronize(void);
int cudaGraphLaunch(void *graph, void *stream);
