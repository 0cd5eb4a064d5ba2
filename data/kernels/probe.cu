// Linear hash probing through nested calls from several sites.
#include "harness.h"

__host__ __device__ __noinline__ unsigned mix(unsigned key) {
    key = (key ^ (key >> 7)) * 0x9e3779b1u;
    return key ^ (key >> 15);
}

__device__ __noinline__ int find(const int* table, int key) {
    int slot = mix(key) % 1024;
    while (table[slot] != 0) {
        if (table[slot] == key) return slot;
        slot = (slot + 1) % 1024;
    }
    return -1;
}

__global__ void probe(const int* first, const int* second, const int* keys, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, key = keys[i] + 1, slot = find(first, key);
    if (slot < 0) slot = find(second, key);
    out[i] = slot < 0 ? mix(key + i) : slot;
}

static int* filled_table(int count) {
    std::vector<int> table(1024);
    for (int key : random_ints(count, 1500)) {
        int slot = mix(key + 1) % 1024;
        while (table[slot] != 0 && table[slot] != key + 1) slot = (slot + 1) % 1024;
        table[slot] = key + 1;
    }
    return upload(table);
}

int main() {
    int *first = filled_table(500), *second = filled_table(300);
    probe<<<3, 64>>>(first, second, upload(random_ints(192, 1500)), zeros(192));
    return finish();
}
