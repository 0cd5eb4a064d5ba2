// Look-up in a random binary search tree: pointer chasing to a data-dependent depth, with an early exit.
#include "harness.h"

__global__ void treewalk(const int* tree, const int* keys, int* out) {
    int key = keys[threadIdx.x], node = 0;
    while (node >= 0) {
        int here = tree[3 * node];
        if (here == key) break;
        node = tree[3 * node + (key < here ? 1 : 2)];
    }
    out[threadIdx.x] = node;
}
int main() {
    std::vector<int> keys = random_ints(64, 200), tree(192, -1);
    for (int i = 0; i < 64; i++) {
        tree[3 * i] = keys[i];
        for (int node = 0; i && node != i;) {
            int& child = tree[3 * node + (keys[i] < keys[node] ? 1 : 2)];
            if (child < 0) child = i;
            node = child;
        }
    }
    treewalk<<<1, 64>>>(upload(tree), upload(random_ints(64, 200)), zeros(64));
    return finish();
}
