// A mock of libcuda.so.1 with one device. Its memory faults when the CPU touches
// it, and has no IPC handles, so everything is staged.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SIZE = 16 << 20, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801 };

static char *addresses, memory[SIZE];
static __thread int contexts;

static int on_device(const char *p) { return addresses && p >= addresses && p < addresses + SIZE; }
static char *behind(char *p) { return on_device(p) ? memory + (p - addresses) : p; }
static int in_context(void) { return contexts == 1 ? 0 : INVALID_CONTEXT; }

// mock_memory returns the device's one allocation, and what it holds.
void *mock_memory(void **contents) {
    *contents = memory;
    return addresses = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int cuPointerGetAttributes(unsigned n, int *keys, void **values, char *p) {
    for (unsigned i = 0; i < n && on_device(p); i++) {
        if (keys[i] == 2) *(unsigned *)values[i] = 2;
        if (keys[i] == 7) *(uint64_t *)values[i] = 1;
        if (keys[i] == 11) *(char **)values[i] = addresses;
        if (keys[i] == 12) *(size_t *)values[i] = SIZE;
    }
    return 0;
}

int cuMemcpyAsync(char *dst, char *src, size_t n) { return memcpy(behind(dst), behind(src), n), in_context(); }

struct rectangle { size_t x, y; int type; char *host, *device, *array; size_t pitch; };
struct copy { struct rectangle src, dst; size_t width, height; };

int cuMemcpy2DAsync_v2(struct copy *c) {
    for (size_t row = 0; row < c->height; row++)
        cuMemcpyAsync(c->dst.device + row * c->dst.pitch, c->src.device + row * c->src.pitch, c->width);
    return in_context();
}

int cuDeviceGetCount(int *n) { return *n = 1, 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "mock"), 0; }
int cuCtxPushCurrent_v2(void) { return contexts++, 0; }
int cuCtxPopCurrent_v2(void) { return contexts--, 0; }
int cuMemHostAlloc(void **p, size_t n) { return *p = malloc(n), in_context(); }
int cuMemFreeHost(void *p) { return free(p), in_context(); }

#define RETURNS(name, result) int name(void) { return result; }
RETURNS(cuInit, 0)
RETURNS(cuDeviceGet, 0)
RETURNS(cuDeviceGetUuid, 0)
RETURNS(cuDeviceTotalMem_v2, 0)
RETURNS(cuDevicePrimaryCtxRetain, 0)
RETURNS(cuEventQuery, 0)
RETURNS(cuPointerSetAttribute, 0)
RETURNS(cuModuleLoadData, in_context())
RETURNS(cuModuleGetFunction, in_context())
RETURNS(cuStreamCreate, in_context())
RETURNS(cuStreamDestroy_v2, in_context())
RETURNS(cuStreamSynchronize, in_context())
RETURNS(cuEventCreate, in_context())
RETURNS(cuEventDestroy_v2, in_context())
RETURNS(cuEventRecord, in_context())
RETURNS(cuGetErrorString, NOT_SUPPORTED)
RETURNS(cuDeviceGetPCIBusId, NOT_SUPPORTED)
RETURNS(cuDeviceCanAccessPeer, NOT_SUPPORTED)
RETURNS(cuCtxEnablePeerAccess, NOT_SUPPORTED)
RETURNS(cuMemAlloc_v2, NOT_SUPPORTED)
RETURNS(cuMemFree_v2, NOT_SUPPORTED)
RETURNS(cuMemGetInfo_v2, NOT_SUPPORTED)
RETURNS(cuMemsetD8Async, NOT_SUPPORTED)
RETURNS(cuIpcGetMemHandle, NOT_SUPPORTED)
RETURNS(cuIpcOpenMemHandle, NOT_SUPPORTED)
RETURNS(cuIpcCloseMemHandle, NOT_SUPPORTED)
RETURNS(cuLaunchKernel, NOT_SUPPORTED)
