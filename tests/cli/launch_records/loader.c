/* Runs an application that is a plug-in, so that its libcudart is not in the global scope. */
#include <dlfcn.h>

int main(int count, char **words) {
    void *plugin = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) return 1;
    int (*run)(int, char **) = (int (*)(int, char **))dlsym(plugin, "main");
    return run(count - 1, words + 1);
}
