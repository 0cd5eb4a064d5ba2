// Marks spread along random links until nothing changes, so data decides how many launches there are.
#include "../../kernels/harness.h"
__global__ void spread(const int* link, const int* marked, int* next, int* changed) {
    int i = threadIdx.x;
    next[i] = marked[i] | marked[link[i]];
    if (next[i] != marked[i]) *changed = 1;
}
int main() {
    std::vector<int> links(32), marks(32);
    for (int i = 1; i < 32; i++) links[i] = worst_case() ? i - 1 : next_random() % i;
    marks[0] = 1;
    int *link = upload(links), *a = upload(marks), *b = zeros(32), *flag = zeros(1);
    for (int changed = 1; changed; std::swap(a, b)) {
        cudaMemcpy(flag, &marks[1], sizeof(int), cudaMemcpyHostToDevice);
        spread<<<1, 32>>>(link, a, b, flag);
        cudaMemcpy(&changed, flag, sizeof(int), cudaMemcpyDeviceToHost);
    }
    return finish();
}
