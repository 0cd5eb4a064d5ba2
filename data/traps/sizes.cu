// The table's size differs from run to run, and nothing else that can change the time does.
#include "../kernels/harness.h"
__global__ void sizes(const int* keys, const int* table, int* out) { out[threadIdx.x] = table[keys[threadIdx.x]]; }
int main() {
    sizes<<<1, 64>>>(upload(random_ints(64, 16384)), zeros(16384 * atoi(getenv("WCET_SEED"))), zeros(64));
    return finish();
}
